#pragma once

#include <string>
#include <vector>

namespace nodelock::reboot {

/// The executables in `folder`, in name order, less the leftovers of editors and dpkg. A missing
/// folder has none. Throws Failure(failed) if it cannot be read.
std::vector<std::string> find_hooks(const std::string& folder);

}  // namespace nodelock::reboot
