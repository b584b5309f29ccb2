#include "agent/server/listener.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <cerrno>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::agent {
namespace {

Fd new_socket() { return Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

}  // namespace

Listener::Listener(const std::string& path, mode_t mode) {
  if (const int passed = sd_listen_fds(1); passed > 0) {
    if (passed != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, nullptr, 0) <= 0) {
      throw Failure(Code::config, "systemd must pass exactly one listening Unix stream socket");
    }
    socket_ = Fd(SD_LISTEN_FDS_START);
    return;
  }

  const sockaddr_un address = socket_address(path);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  make_parent_folders(path);
  // The lock comes first: without it, two agents could each remove the other's fresh socket.
  instance_lock_ = lock_file(path + ".lock");
  if (!instance_lock_ || connect(new_socket().get(), generic, sizeof address) == 0) {
    throw Failure(Code::conflict,
                  format("another agent is already running on the socket {}", path));
  }
  if (struct stat old{}; lstat(path.c_str(), &old) == 0 && !S_ISSOCK(old.st_mode)) {
    throw Failure(Code::invalid, format("{} exists and is not a socket; it was left alone", path));
  }
  unlink(path.c_str());

  socket_ = new_socket();
  // Nobody can connect before listen(), so the mode is right in time.
  if (bind(fd(), generic, sizeof address) != 0 || chmod(path.c_str(), mode) != 0 ||
      listen(fd(), SOMAXCONN) != 0) {
    throw Failure(errno == EACCES ? Code::denied : Code::storage,
                  format("cannot listen on {}: {}", path, errno_text(errno)));
  }
  path_ = path;
}

Listener::~Listener() {
  if (!path_.empty()) unlink(path_.c_str());
}

}  // namespace nodelock::agent
