#include "cli/reboot/service/hooks.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "cli/common/spawn.h"
#include "cli/rollout/report/targets.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view leftover_suffixes =
    "bak old orig rej swp swo swn distupgrade disabled rpmsave rpmnew rpmorig rpmmoved rpmbackup "
    "pacnew pacsave pacorig apk-new apk-old opkg-new opkg-old opkg-dist opkg-backup cfsaved cfnew "
    "cfedited cfdisabled cf-before-edit puppet-bak kate-swp";
/// These may also say what a hook does, as in 50-etcd.backup.
constexpr std::string_view suffixes_of_a_copy =
    "backup bkp original save saved sav swap tmp temp new dist copy";

/// Returns whether an editor, a package manager or a careful admin made the file as a copy of a
/// hook.
bool is_leftover(const fs::path& file) {
  const std::string name = file.filename();
  if (name.starts_with('.') || name.starts_with('#') || name.ends_with('~') || name.ends_with(",v"))
    return true;
  // rpm unpacks a file as NAME;HEX.
  for (const char* mark : {".dpkg-", ".ucf-", ";"}) {
    if (name.find(mark) != std::string::npos) return true;
  }
  // A number or a date may follow the suffix, as in NAME.save.1 and NAME.bak-20261226.
  const std::string stem = lower(name.substr(0, name.find_last_not_of("0123456789.-_:") + 1));
  const std::size_t dot = stem.rfind('.');
  const std::string suffix = dot == std::string::npos ? "" : stem.substr(dot + 1);
  std::error_code ignored;
  return stem.ends_with("-opkg") || is_among(suffix, leftover_suffixes) ||
         (is_among(suffix, suffixes_of_a_copy) &&
          exists(file.parent_path() / name.substr(0, dot), ignored));
}

/// Returns the folder of hooks or actions that a folder of this name was probably meant to be.
std::optional<std::string> folder_meant_by(const std::string& name) {
  const auto letters_of = [](std::string text) {
    if (text.ends_with(".d")) text.resize(text.size() - 2);
    std::erase_if(text, [](char c) { return c == '-' || c == '_' || c == '.' || c == ' '; });
    return lower(text);
  };
  for (const std::string_view stage : names_of(Stage{})) {
    if (letters_of(std::string(stage)) == letters_of(name)) return format("{}.d", stage);
  }
  return is_among(letters_of(name), "action actions") ? std::optional("actions") : std::nullopt;
}

std::set<fs::path> entries_of(const fs::path& folder, std::error_code& error) {
  std::set<fs::path> entries;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    entries.insert(entry->path());
  return entries;
}

bool is_program(const fs::path& file) {
  std::error_code ignored;
  return is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0 && !is_leftover(file);
}

bool has_programs(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(entries_of(folder, ignored), is_program);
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
  std::error_code error;
  const std::set<fs::path> files = entries_of(folder, error);
  HookFolder found;
  if (const auto link = error ? dangling_link_in(folder) : std::nullopt) {
    found.mistakes = {
        format("cannot read the hooks in {}: {} is a link to nothing", folder, *link)};
  } else if (error && error != std::errc::no_such_file_or_directory) {
    found.mistakes = {format("cannot read the hooks in {}: {}", folder, error.message())};
  }
  for (const fs::path& file : files) {
    const std::string path = file;
    if (is_leftover(file)) {
      found.leftovers.push_back(path);
    } else if (is_directory(file, error)) {
      if (has_programs(file))
        found.mistakes.push_back(format("nothing in {} will run; move its files up", path));
    } else if (!is_program(file)) {
      found.mistakes.push_back(format(
          "{} will not run: it is not an executable file; use chmod +x, or remove it", path));
    } else if (cli::lacks_interpreter(path)) {
      found.mistakes.push_back(format("{} will not run: {}", path, cli::why_not_run(path, ENOENT)));
    } else {
      found.paths.push_back(path);
    }
  }
  return found;
}

std::vector<std::string> mistakes_in_hooks(const std::string& hooks_dir, bool must_exist) {
  std::error_code error;
  const std::set<fs::path> entries = entries_of(hooks_dir, error);
  if (error && must_exist && !dangling_link_in(hooks_dir))
    return {format("cannot read the hooks-dir {}, so no hook will run: {}", hooks_dir,
                   error.message())};
  if (error) return programs_in(hooks_dir).mistakes;
  std::vector<std::string> mistakes;
  for (const fs::path& path : entries) {
    const std::string name = path.filename();
    const auto meant = folder_meant_by(name);
    if (meant == name) {
      std::ranges::copy(programs_in(path).mistakes, std::back_inserter(mistakes));
    } else if (meant || (name.ends_with(".d") && has_programs(path))) {
      mistakes.push_back(format("nothing in {} will run; rename it to {}", path.string(),
                                meant.value_or("a folder in nodelock-reboot(8)")));
    }
  }
  return mistakes;
}

HookFolder find_hooks(const std::string& hooks_dir, Stage stage) {
  return programs_in(format("{}/{}.d", hooks_dir, name_of(stage)));
}

std::vector<std::string> find_actions(const std::string& hooks_dir) {
  std::vector<std::string> names;
  for (const std::string& path : programs_in(hooks_dir + "/actions").paths) {
    if (const std::string name = path.substr(path.rfind('/') + 1); rollout::is_action_name(name))
      names.push_back(name);
  }
  return names;
}

}  // namespace nodelock::reboot
