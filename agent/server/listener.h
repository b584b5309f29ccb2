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

  /// Returns whether someone has removed or replaced the socket's file, as a cleaner of /tmp does.
  bool is_lost() const;
  /// Makes the socket anew. Throws Failure.
  void listen_again();

  int fd() const { return socket_.get(); }
  const std::string& path() const { return path_.empty() ? passed_path_ : path_; }
  /// For the log.
  std::string place() const { return path_.empty() ? "the socket from systemd" : path_; }

 private:
  void listen_at(const std::string& path);

  mode_t mode_;
  std::string path_;
  std::string passed_path_;
  ino_t inode_ = 0;
  Fd instance_lock_;
  Fd socket_;
};

}  // namespace nodelock::agent
