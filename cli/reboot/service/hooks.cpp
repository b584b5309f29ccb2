#include "cli/reboot/service/hooks.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/rollout/report/targets.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

constexpr std::string_view leftover_suffixes =
    "bak backup bkp old orig original rej save saved sav swp swo swn swap tmp temp new dist "
    "distupgrade disabled copy rpmsave rpmnew rpmorig rpmmoved rpmbackup pacnew pacsave pacorig "
    "apk-new apk-old opkg-new opkg-old opkg-dist opkg-backup cfsaved cfnew cfedited cfdisabled "
    "cf-before-edit puppet-bak kate-swp";

/// Returns whether an editor, a package manager or a careful admin made the file as a copy of a
/// hook.
bool is_leftover(std::string name) {
  if (name.starts_with('.') || name.starts_with('#') || name.ends_with('~') || name.ends_with(",v"))
    return true;
  // rpm unpacks a file as NAME;HEX.
  for (const char* mark : {".dpkg-", ".ucf-", ";"}) {
    if (name.find(mark) != std::string::npos) return true;
  }
  // A number or a date may follow the suffix, as in NAME.save.1 and NAME.bak-20261226.
  name = lower(name.substr(0, name.find_last_not_of("0123456789.-_:") + 1));
  const std::size_t dot = name.rfind('.');
  return name.ends_with("-opkg") ||
         (dot != std::string::npos && is_among(name.substr(dot + 1), leftover_suffixes));
}

/// Returns the part of `path` that is a link to nothing, as when a volume is not mounted.
std::optional<std::string> dangling_link_in(std::filesystem::path path) {
  for (std::error_code ignored; path.has_relative_path(); path = path.parent_path()) {
    if (is_symlink(path, ignored) && !exists(path, ignored)) return path.string();
  }
  return std::nullopt;
}

}  // namespace

HookFolder programs_in(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code ignored; !entry->is_directory(ignored)) files.push_back(entry->path());
  }
  if (const auto link = error ? dangling_link_in(folder) : std::nullopt)
    return {
        {.failure = format("cannot read the hooks in {}: {} is a link to nothing", folder, *link)}};
  if (error && error != std::errc::no_such_file_or_directory) {
    return {{.failure = format("cannot read the hooks in {}: {}", folder, error.message())}};
  }
  std::sort(files.begin(), files.end());

  HookFolder found;
  for (const fs::path& file : files) {
    const bool leftover = is_leftover(file.filename());
    if (!leftover && fs::is_regular_file(file, error) && access(file.c_str(), X_OK) == 0) {
      found.hooks.paths.push_back(file);
    } else {
      found.skipped.push_back({file, leftover});
    }
  }
  return found;
}

HookFolder find_hooks(const std::string& hooks_dir, Stage stage) {
  return programs_in(format("{}/{}.d", hooks_dir, name_of(stage)));
}

std::vector<std::string> find_actions(const std::string& hooks_dir) {
  std::vector<std::string> names;
  for (const std::string& path : programs_in(hooks_dir + "/actions").hooks.paths) {
    if (const std::string name = path.substr(path.rfind('/') + 1); rollout::is_action_name(name))
      names.push_back(name);
  }
  return names;
}

}  // namespace nodelock::reboot
