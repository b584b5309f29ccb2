#pragma once

#include <string>
#include <vector>

#include "cli/reboot/inputs/observations.h"

namespace nodelock::reboot {

struct SkippedFile {
  std::string path;
  bool leftover = false;  ///< of an editor or a package manager; otherwise it is not executable

  std::string why() const {
    return leftover ? "its name marks it as hidden or as a leftover"
                    : "it is not an executable file";
  }
};

struct HookFolder {
  HookList hooks;  ///< in the order of their names
  std::vector<SkippedFile> skipped;
};

/// Returns the names of the executable files in `actions`.
std::vector<std::string> find_actions(const std::string& hooks_dir);

/// A missing folder has no hooks.
HookFolder programs_in(const std::string& folder);
HookFolder find_hooks(const std::string& hooks_dir, Stage stage);

}  // namespace nodelock::reboot
