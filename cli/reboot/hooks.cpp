#include "cli/reboot/hooks.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {

std::vector<std::string> find_hooks(const std::string& folder) {
  std::vector<std::string> hooks;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name.ends_with('~') || name.find(".dpkg-") != std::string::npos)
      continue;
    if (std::error_code ignored;
        entry->is_regular_file(ignored) && access(entry->path().c_str(), X_OK) == 0) {
      hooks.push_back(entry->path());
    } else if (!entry->is_directory(ignored)) {
      log(Priority::warning,
          format("skipping {}: it is not an executable file", entry->path().string()));
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw Failure(Code::failed, format("cannot read the hooks in {}: {}", folder, error.message()));
  }
  std::sort(hooks.begin(), hooks.end());
  return hooks;
}

}  // namespace nodelock::reboot
