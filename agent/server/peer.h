// One client's connection: its bytes in and out, and whether it is still there.
//
// It polls a plain socket. libuv's streams have no bound on their write queue, drop a last reply
// when closed, and cannot tell a half-close from a close.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/server/backend.h"
#include "agent/server/loop.h"
#include "protocol/wire/codec.h"

namespace nodelock::agent {

/// A new hold that was sent, or is still to be.
struct Grant {
  Ticket ticket = 0;
  std::string name;
  bool waited = false;
  std::uint64_t ends_at = 0;  ///< where its reply ends in the stream
};

class Peer {
 public:
  /// `on_activity` runs when there may be something to read, write or clean up.
  Peer(Loop& loop, Fd socket, std::function<void()> on_activity);

  /// Deals with what the socket has signalled. If it has read, returns how much input there is.
  std::size_t attend();
  /// The next whole request. After one that cannot be framed there are no more.
  std::optional<Call> next_call();

  void send_reply(std::optional<MessageId> id, const Result& result,
                  std::optional<Grant> grant = {});
  void send_encoded(std::string_view bytes) { output_ += bytes; }
  /// Writes what the socket takes, and listens for more requests only if `wants_input`.
  void flush(bool wants_input);

  /// Stops reading, for good.
  void end_input();
  void mark_gone() { gone_ = true; }
  /// Sends `why` if the socket takes it, and drops the buffers.
  void cut_off(const Error& why);

  bool gone() const { return gone_; }
  /// No further request will come, and none is left to take.
  bool input_ended() const { return input_ended_ && starved_; }
  /// A request may be waiting in the buffer.
  bool has_input() const { return !starved_; }
  std::size_t unsent() const { return output_.size() - sent_; }
  std::size_t buffered() const { return input_.capacity() + output_.capacity(); }

  /// Returns the grants that the client cannot have acted on. Call it after the client has gone.
  std::vector<Grant> undelivered();

 private:
  std::size_t read_input();

  Fd socket_;
  std::string input_;
  std::size_t consumed_ = 0;
  std::string output_;
  std::size_t sent_ = 0;
  std::uint64_t sent_in_all_ = 0;
  std::vector<Grant> grants_;
  int signalled_ = 0;
  bool starved_ = true;
  bool input_ended_ = false;
  bool gone_ = false;
  bool left_unread_ = false;
  Poller poller_;
};

}  // namespace nodelock::agent
