// The calls that are under way, and what every reply says about the server: its time and its
// health.
#pragma once

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

#include "agent/fleet/kubernetes/api.h"
#include "agent/fleet/kubernetes/two_clocks.h"

namespace nodelock::fleet::kube {

/// Must outlive its calls.
class ServerLink {
 public:
  /// At most one open call. Destroying it, or starting another, breaks that call off.
  class Call {
   public:
    explicit Call(ServerLink& link) : link_(link) {}
    ~Call() { close(); }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

    void start(Query query);
    void close();
    bool is_open() const { return id_ != 0; }
    /// Returns the next reply, if it has come. The last one closes the call.
    std::optional<Reply> take();

   private:
    ServerLink& link_;
    CallId id_ = 0;
  };

  /// Makes a call whose reply does not matter.
  void send_and_forget(Query query) { open_.at(start(std::move(query))).is_awaited = false; }

  std::vector<Outgoing> take_outgoing(BootTime now);
  std::vector<CallId> take_broken_off() { return std::exchange(broken_off_, {}); }
  void receive(CallId id, Reply reply, BootTime now);
  /// Returns when calls that have been held back may leave.
  BootTime wake_at() const { return waiting_.empty() ? BootTime::max() : paused_until_; }

  /// Returns whether a reply is to come that tells the time.
  bool has_a_question_open() const {
    return std::any_of(open_.begin(), open_.end(), [](const auto& entry) {
      return !entry.second.is_watch && entry.second.replies.empty();
    });
  }

  /// Returns when an outage began, if it has ended so recently that the nodes may not have posted
  /// again yet.
  std::optional<BootTime> was_away_since(BootTime now) const {
    return back_at_ && now < *back_at_ + 30s ? std::optional(away_since_) : std::nullopt;
  }

  /// Why the last call that failed did so.
  const std::string& trouble() const { return trouble_; }
  std::int64_t failures() const { return failures_; }

  TwoClocks clocks;

 private:
  struct Open {
    std::size_t kind = 0;  ///< the index of its query
    bool is_watch = false;
    bool is_awaited = true;
    BootTime sent;
    std::deque<Reply> replies;
  };

  CallId start(Query query);
  /// An API server that has just started answers 403 until it has loaded its roles. So that answer
  /// is an outage for a minute after a call has had no answer, or after a kind of call that
  /// has worked is first refused.
  bool may_be_starting(const Open& open, const Reply& reply, BootTime now);

  CallId last_id_ = 0;
  std::map<CallId, Open> open_;
  std::vector<Outgoing> waiting_;
  std::vector<CallId> broken_off_;
  BootTime paused_until_;
  std::set<std::size_t> allowed_kinds_;
  BootTime may_start_until_;
  bool is_away_ = false;
  BootTime away_since_;
  std::optional<BootTime> back_at_;
  std::string trouble_;
  std::int64_t failures_ = 0;
};

/// Returns the error for a reply after which asking again is of no use.
std::optional<Error> refusal_in(const Reply& reply);

}  // namespace nodelock::fleet::kube
