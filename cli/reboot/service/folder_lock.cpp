#include "cli/reboot/service/folder_lock.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "protocol/base/failure.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

Failure second_coordinator(const std::string& folder) {
  return {Code::busy, format("another coordinator is running on {}", folder)};
}

}  // namespace

FolderLock::FolderLock(const StateDir& folder)
    : path_(folder.path()),
      lock_(folder.lock_for_coordinator()),
      folder_(open(path_.c_str(), O_PATH | O_CLOEXEC)) {
  if (!lock_) throw second_coordinator(path_);
}

bool FolderLock::still_holds() const {
  struct stat held{};
  struct stat named{};
  return fstat(folder_.get(), &held) == 0 && stat(path_.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

Fd lock_name_of(const std::string& folder) {
  struct stat root{};
  stat("/", &root);
  const std::string place = format("{} {} {}", root.st_dev, root.st_ino, real_path(folder));
  sockaddr_un address = socket_address("@nodelock-reboot-" + fingerprint(place));
  address.sun_path[0] = '\0';
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  Fd lock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(lock.get(), name, sizeof address) == 0 && listen(lock.get(), SOMAXCONN) == 0)
    return lock;

  // Any user can take the name, and must not keep the coordinator from starting.
  ucred holder{};
  socklen_t size = sizeof holder;
  if (connect(lock.get(), name, sizeof address) == 0 &&
      getsockopt(lock.get(), SOL_SOCKET, SO_PEERCRED, &holder, &size) == 0 &&
      holder.uid == geteuid())
    throw second_coordinator(folder);
  return {};
}

}  // namespace nodelock::reboot
