#include "protocol/client/connection.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/wire/frame.h"

namespace nodelock {

Connection::Connection(const std::string& path)
    : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const sockaddr_un address = socket_address(path);
  if (socket_ && connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return;
  }
  if (errno == EACCES || errno == EPERM) {
    throw Failure(Code::denied, format("permission denied on {}: run as root, or join the "
                                       "socket's group (nodelock, when packaged)",
                                       path));
  }
  throw Failure(Code::unavailable, errno_text(errno));
}

MessageId Connection::send(const Request& request) {
  std::string bytes;
  encode_request(bytes, ++last_id_, request);
  // Requests are far smaller than the socket's buffer, so a short write means a dead agent.
  const ssize_t sent = ::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent != static_cast<ssize_t>(bytes.size())) hang_up();
  return last_id_;
}

std::optional<Incoming> Connection::receive() {
  for (bool drained = false;;) {
    const auto unread = std::string_view(input_).substr(consumed_);
    std::optional<std::size_t> length;
    try {
      length = frame_length(unread, reply_frame);
    } catch (const Failure& failure) {
      throw Failure(Code::protocol, format("bad answer from the agent: {}", failure.what()));
    }
    if (length) {
      consumed_ += *length;
      Incoming message = decode_incoming(unread.substr(0, *length));
      if (message.kind == Incoming::Kind::error && !message.id) {
        throw Failure(decode<Error>(message.body));
      }
      return message;
    }
    if (drained) return std::nullopt;

    input_.erase(0, std::exchange(consumed_, 0));
    std::array<char, 16 * limits::kib> chunk;
    for (bool first = true; !drained && (first || input_.size() < 2 * unread.size());
         first = false) {
      const ssize_t size = recv(fd(), chunk.data(), chunk.size(), 0);
      if (size > 0) {
        input_.append(chunk.data(), static_cast<std::size_t>(size));
      } else if (first && (size == 0 || errno != EAGAIN)) {
        throw Failure(Code::unavailable, "it closed the connection");
      } else {
        drained = true;
      }
    }
  }
}

void Connection::hang_up() { shutdown(fd(), SHUT_RDWR); }

}  // namespace nodelock
