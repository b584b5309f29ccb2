#include "agent/server/peer.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "protocol/base/failure.h"
#include "protocol/wire/frame.h"

namespace nodelock::agent {
namespace {

// libuv reports a hang-up only along with some event that is watched. No client sends urgent
// data, so watching for that amounts to watching for the hang-up alone.
constexpr int hang_up = UV_PRIORITIZED;
constexpr int reading = UV_READABLE | UV_DISCONNECT;

/// Removes the first `used` bytes, and gives back the memory of a buffer that had grown large.
void discard(std::string& buffer, std::size_t& used) {
  buffer.erase(0, std::exchange(used, 0));
  if (buffer.capacity() > 2 * limits::kib && buffer.size() < buffer.capacity() / 4) {
    buffer.shrink_to_fit();
  }
}

}  // namespace

Peer::Peer(Loop& loop, Fd socket, std::function<void()> on_activity)
    : socket_(std::move(socket)),
      poller_(loop, socket_.get(), reading | hang_up,
              [this, on_activity = std::move(on_activity)](int events) {
                // The client has not been visited since the socket last signalled. Until the visit,
                // the socket would wake the loop again and again.
                if (std::exchange(signalled_, signalled_ | events) != 0) poller_.watch(0);
                on_activity();
              }) {}

std::size_t Peer::attend() {
  const int events = std::exchange(signalled_, 0);
  if ((events & (Poller::failed | hang_up | UV_DISCONNECT)) != 0) {
    // Only POLLHUP tells a client that has gone from one that has merely finished writing.
    pollfd state{socket_.get(), POLLPRI, 0};
    poll(&state, 1, 0);
    left_unread_ = (state.revents & POLLERR) != 0;
    gone_ = gone_ || state.revents != 0;
  }
  return !gone_ && starved_ && !input_ended_ && (events & UV_READABLE) != 0 ? read_input() : 0;
}

std::size_t Peer::read_input() {
  std::array<char, 8 * limits::kib> chunk;
  const ssize_t size = recv(socket_.get(), chunk.data(), chunk.size(), 0);
  if (size > 0) {
    input_.append(chunk.data(), static_cast<std::size_t>(size));
  } else if (size == 0) {
    input_ended_ = true;
  } else if (errno != EAGAIN) {
    left_unread_ = errno == ECONNRESET;
    gone_ = true;
  }
  starved_ = input_.empty();
  return input_.size();
}

std::optional<Call> Peer::next_call() {
  if (starved_) return std::nullopt;
  const auto unread = std::string_view(input_).substr(consumed_);
  std::optional<Call> call;
  try {
    if (const auto length = frame_length(unread, request_frame)) {
      call.emplace(decode_call(unread.substr(0, *length)));
      consumed_ += *length;
    } else if (input_ended_) {
      throw Failure(Code::protocol, "the stream ended in the middle of a message");
    }
  } catch (const Failure& failure) {
    call = Call{.id = leading_id(unread), .body = failure.error()};
    end_input();
  }
  if (call && !call->id && !call->is_notification) end_input();
  starved_ = !call || consumed_ == input_.size();
  if (starved_) discard(input_, consumed_);
  return call;
}

void Peer::end_input() {
  input_ended_ = true;
  starved_ = true;
  consumed_ = input_.size();
  discard(input_, consumed_);
}

void Peer::cut_off(const Error& why) {
  send_reply(std::nullopt, why);
  flush(false);
  gone_ = true;
  end_input();
  sent_ = output_.size();
  discard(output_, sent_);
}

void Peer::send_reply(std::optional<MessageId> id, const Result& result,
                      std::optional<Grant> grant) {
  if (!gone_) encode_reply(output_, id, result);
  if (!grant) return;
  grant->ends_at = gone_ ? UINT64_MAX : sent_in_all_ + unsent();
  grants_.push_back(std::move(*grant));
}

void Peer::flush(bool wants_input) {
  if (!gone_ && unsent() > 0) {
    const ssize_t size = send(socket_.get(), output_.data() + sent_, unsent(), MSG_NOSIGNAL);
    if (size > 0) {
      sent_ += static_cast<std::size_t>(size);
      sent_in_all_ += static_cast<std::uint64_t>(size);
      if (sent_ >= unsent()) discard(output_, sent_);
      std::erase_if(grants_, [&](const Grant& grant) { return grant.ends_at < sent_in_all_; });
    } else if (errno != EAGAIN) {
      gone_ = true;
    }
  }
  poller_.watch(hang_up | (wants_input && !input_ended_ ? reading : 0) |
                (unsent() > 0 ? UV_WRITABLE : 0));
}

std::vector<Grant> Peer::undelivered() {
  // A client that closed with bytes unread did not read the last reply. A waiter then never learnt
  // of its grant. Any other caller may come back for it, as after any lost reply.
  std::erase_if(grants_, [&](const Grant& grant) {
    return grant.ends_at <= sent_in_all_ && !(left_unread_ && grant.waited);
  });
  return std::move(grants_);
}

}  // namespace nodelock::agent
