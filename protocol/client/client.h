// The blocking client: one request at a time, riding out an agent's restart.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "protocol/base/failure.h"
#include "protocol/client/connection.h"
#include "protocol/client/core/talker.h"

namespace nodelock {

constexpr Millis default_agent_timeout = 5s;

/// An agent's answer, good or bad.
struct Reply {
  std::string body;
  std::optional<Error> error;
  BootTime sent;                       ///< when the request that this answers left
  std::optional<BootTime> first_sent;  ///< set if an earlier copy may have been acted on

  bool is(Code code) const { return error && error->code == code; }

  /// The result. Throws the error, if it is one.
  template <class T>
  T get() const {
    if (error) throw Failure(*error);
    return decode<T>(body);
  }
};

/// Lets the caller break off a call.
struct Interruption {
  int fd = -1;                  ///< `check` runs when this is readable,
  Millis period = 0ms;          ///< and, unless this is 0, that often
  std::function<bool()> check;  ///< true breaks off
};

class Client {
 public:
  Client(std::string socket, Millis timeout) : socket_(std::move(socket)), timeout_(timeout) {}

  /// Sends `request`, again if the connection breaks, until it is answered or the agent has been
  /// silent or away for the timeout (`unavailable`). A request's own wait is added, and counts
  /// down across resends. Use release() and resume() for those two requests.
  /// Throws Failure for an invalid request or a socket that can never be reached.
  Reply call(const Request& request);

  /// Like the call above, but returns nullopt if it was interrupted before the answer came. The
  /// agent then drops the request, and takes back a grant that it made.
  std::optional<Reply> call(Request request, const Interruption& interruption);

  /// The result of `request`. Throws Failure for any error.
  template <class R>
  typename R::Answer ask(const R& request) {
    return call(request).template get<typename R::Answer>();
  }

  /// The answer to `request`, good or bad. It never throws.
  Result answer_to(const Request& request, const Interruption& interruption = {});

  /// Asks all the questions of `dialogue`, and returns it.
  template <Dialogue Core>
  Core converse(Core dialogue) {
    while (const auto request = dialogue.next()) dialogue.take(answer_to(*request));
    return dialogue;
  }

  /// Sends `request` once for each page, and passes each page and its reply to `visit`, until the
  /// last page or until `visit` returns false. Throws Failure for any error.
  template <class R, class Visit>
  void each_page(R request, Visit visit) {
    do {
      const Reply reply = call(request);
      const auto page = reply.template get<typename R::Answer>();
      if (!visit(page, reply)) return;
      request.cursor = page.cursor;
    } while (!request.cursor.text.empty());
  }

  /// The holds that `which` means, those of a halted lock too. Throws Failure if there are none.
  std::vector<HoldInfo> holds(const std::string& name, const Selector& which);

  /// Releases the hold with the token, or else looks up the owner's hold and releases that one by
  /// its token. A resend so never hits a later hold. If the first answer was lost, finding its own
  /// release is a success.
  Reply release(Release request);

  /// Resumes the halt that the lock has now, and no later one. The error is `not_held` if the lock
  /// is not halted.
  Reply resume(const std::string& name);

  /// A grant may have come at any time during a wait, so its time left counts from an unknown
  /// moment. If that matters, this renews the hold. Throws the error of `grant`, if it is one.
  Reply with_known_deadline(const Reply& grant);

  /// The connection that the last call used, for a caller that goes on without blocking.
  std::optional<Connection>& connection() { return connection_; }
  const std::string& socket() const { return socket_; }
  Millis timeout() const { return timeout_; }
  void set_timeout(Millis timeout) { timeout_ = timeout; }

 private:
  enum class Woken : std::uint8_t { readable, late, interrupted };
  Woken pause(BootTime until, const Interruption& interruption);
  std::optional<Reply> take_reply(MessageId id);

  std::string socket_;
  Millis timeout_;
  std::optional<Connection> connection_;
  BootTime next_check_;
};

/// For a change that got 69 or 74: says that it may have happened, and to whose hold.
Error with_unknown_outcome(Error error, const std::string& name, const Selector& which);

}  // namespace nodelock
