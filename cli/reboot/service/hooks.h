#pragma once

#include <string>
#include <vector>

#include "cli/reboot/inputs/observations.h"

namespace nodelock::reboot {

constexpr const char* about_leftover = "its name marks it as hidden or as a leftover";

struct HookFolder {
  std::vector<std::string> paths;  ///< in the order of their names
  std::vector<std::string> leftovers;
  std::vector<std::string> mistakes;  ///< a sentence for each thing that should run, and will not
};

/// Returns the mistakes in all the folders of hooks and actions, and in the names of the folders.
std::vector<std::string> mistakes_in_hooks(const std::string& hooks_dir, bool must_exist);

/// Returns the names of the executable files in `actions`.
std::vector<std::string> find_actions(const std::string& hooks_dir);

/// A missing folder has no hooks.
HookFolder programs_in(const std::string& folder);
HookFolder find_hooks(const std::string& hooks_dir, Stage stage);

}  // namespace nodelock::reboot
