#include "cli/run/caller.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <filesystem>

#include "protocol/base/text.h"
#include "protocol/os/fd.h"

namespace nodelock::cli {

std::optional<Relay> Caller::receive() {
  if (Relay relay; recv(socket_, &relay, sizeof relay, 0) == sizeof relay) return relay;
  pid_ = 0;
  return std::nullopt;
}

void Caller::report(Report report) {
  if (std::exchange(pid_, 0) != 0) send(socket_, &report, sizeof report, MSG_NOSIGNAL);
}

void give_up_inherited_descriptors() {
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable)) {
    const auto fd = static_cast<int>(parse_number(entry.path().filename().string()).value_or(-1));
    if (fcntl(fd, F_GETFD) == 0) dup2(nothing.get(), fd);
  }
}

}  // namespace nodelock::cli
