#include "agent/server/listener.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include <cerrno>
#include <cstring>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::agent {
namespace {

Fd new_socket() { return Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

/// Returns 0 if there is no such file.
ino_t inode_at(const std::string& path) {
  struct stat file{};
  return lstat(path.c_str(), &file) == 0 ? file.st_ino : 0;
}

}  // namespace

Listener::Listener(const std::string& path, mode_t mode) : mode_(mode) {
  if (const int passed = sd_listen_fds(1); passed > 0) {
    if (passed != 1 || sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, nullptr, 0) <= 0) {
      throw Failure(Code::config, "systemd must pass exactly one listening Unix stream socket");
    }
    socket_ = Fd(SD_LISTEN_FDS_START);
    sockaddr_un bound{};
    socklen_t size = sizeof bound;
    getsockname(fd(), reinterpret_cast<sockaddr*>(&bound), &size);
    passed_path_ = std::string(bound.sun_path, strnlen(bound.sun_path, sizeof bound.sun_path));
    inode_ = inode_at(passed_path_);
    return;
  }
  listen_at(path);
}

bool Listener::is_lost() const { return inode_ != 0 && inode_at(path()) != inode_; }

void Listener::listen_again() {
  if (path_.empty()) {
    throw Failure(Code::storage,
                  format("the socket {} was removed; restart its socket unit", passed_path_));
  }
  instance_lock_.reset();  // its file may be gone too
  listen_at(path_);
}

void Listener::listen_at(const std::string& path) {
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
  if (bind(fd(), generic, sizeof address) != 0 || chmod(path.c_str(), mode_) != 0 ||
      listen(fd(), SOMAXCONN) != 0) {
    throw Failure(errno == EACCES ? Code::denied : Code::storage,
                  format("cannot listen on {}: {}", path, errno_text(errno)));
  }
  path_ = path;
  inode_ = inode_at(path);
}

Listener::~Listener() {
  if (!path_.empty() && !is_lost()) unlink(path_.c_str());
}

}  // namespace nodelock::agent
