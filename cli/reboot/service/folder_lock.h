// What keeps a second coordinator away from a state folder. Both throw Failure(busy) if there is
// one.
#pragma once

#include "cli/reboot/service/state_dir.h"

namespace nodelock::reboot {

/// A lock on a file in the folder.
class FolderLock {
 public:
  explicit FolderLock(const StateDir& folder);

  /// Returns false once the folder has been removed or moved away.
  bool still_holds() const;

 private:
  std::string path_;
  Fd lock_;
  Fd folder_;
};

/// A lock on the folder's name, which outlasts the folder. It does not reach other containers.
Fd lock_name_of(const std::string& folder);

}  // namespace nodelock::reboot
