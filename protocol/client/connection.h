#pragma once

#include <optional>
#include <string>

#include "protocol/os/fd.h"
#include "protocol/wire/codec.h"

namespace nodelock {

/// A client's end of one connection to an agent. No call blocks.
class Connection {
 public:
  /// Throws Failure: `unavailable` if nobody listens, `denied` or `invalid` if trying again is
  /// useless.
  explicit Connection(const std::string& path);

  /// If the agent has gone, the next receive() says so, after any last words of the agent's.
  MessageId send(const Request& request);

  /// The next message, if a whole one has come. Throws Failure: `unavailable` once the connection
  /// has ended, `protocol` for nonsense, or the agent's own reason for cutting it off.
  std::optional<Incoming> receive();

  /// Makes every further reply undeliverable. What has come already can still be received.
  void hang_up();

  int fd() const { return socket_.get(); }

 private:
  Fd socket_;
  MessageId last_id_ = 0;
  std::string input_;
  std::size_t consumed_ = 0;
};

}  // namespace nodelock
