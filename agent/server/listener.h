#pragma once

#include <sys/types.h>

#include <string>

#include "protocol/os/fd.h"

namespace nodelock::agent {

/// The listening socket: systemd's if it passed one, or else one made at `path`.
class Listener {
 public:
  /// Throws Failure, with `conflict` if another agent has the socket.
  Listener(const std::string& path, mode_t mode);
  /// Removes a socket that it made, but not the folder.
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  int fd() const { return socket_.get(); }
  /// For the log.
  std::string place() const { return path_.empty() ? "the socket from systemd" : path_; }

 private:
  std::string path_;
  Fd instance_lock_;
  Fd socket_;
};

}  // namespace nodelock::agent
