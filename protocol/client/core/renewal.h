// Decides when to renew a hold, and knows until when the hold is certainly held.
#pragma once

#include "protocol/client/core/talker.h"

namespace nodelock {

class Renewal : public Talker {
 public:
  enum class Role : std::uint8_t {
    renew,
    follow,  ///< someone else renews the hold
  };

  /// `hold` is the answer to a request that left at `sent`.
  Renewal(HoldInfo hold, BootTime sent, BootTime now, Role role = Role::renew);

  Output advance(BootTime now) override;
  BootTime wake_at() const override;
  void on_answer(std::int64_t number, const Result& answer, BootTime now) override;
  void on_disconnect(const Error& why, BootTime now) override;

  const HoldInfo& hold() const { return hold_; }
  /// The hold does not end before this, unless it is forced.
  BootTime deadline() const { return deadline_; }
  /// Whatever the agent says, deadline() is from now on no later than `end`.
  void limit_to(BootTime end) { deadline_ = std::min(deadline_, limit_ = end); }
  /// Makes the renewals ask for `ttl` from now on. Otherwise they go by the TTL of the grant.
  void renew_for(Millis ttl) { renewal_.ttl = ttl; }
  /// Makes the renewals ask for these terms from now on.
  void change_terms(OnExpiry on_expiry, std::optional<bool> halt_if_forced);
  /// Asks the agent about the hold at once, and ignores the answer to any earlier question.
  void ask_again(BootTime now) { refresh_ = {now}; }
  /// What hold() and lost() say was still true at this time.
  BootTime known_as_of() const { return is_over() ? BootTime::max() : known_as_of_; }
  /// The agent's error that says the hold has ended or is releasing. After it, the renewal only
  /// follows a delayed release.
  const std::optional<Error>& lost() const { return lost_; }
  bool is_over() const { return lost_ && lost_->cause != EventKind::releasing; }
  /// Returns why the deadline has stopped moving.
  std::string trouble() const;
  /// Returns why the hold cannot be relied on any more, or "" while it can.
  std::string why_unsafe(BootTime now) const;

 private:
  /// One of the two requests: it is either due at some time, or under way.
  struct Question {
    BootTime due;
    std::optional<std::int64_t> number;

    BootTime wake_at() const { return number ? BootTime::max() : due; }
  };

  void accept(HoldInfo hold, BootTime sent, BootTime now);
  BootTime certain_end(BootTime sent, Millis remaining) const;
  void on_observed(const Result& answer, BootTime now);
  void on_refresh(const Result& answer, BootTime now);

  Role role_;
  HoldInfo hold_;
  BootTime deadline_;
  BootTime limit_ = BootTime::max();
  Renew renewal_;
  BootTime known_as_of_;
  Question refresh_;  ///< renews the hold, or asks for its status
  Question observe_;  ///< waits for the hold's end
  BootTime refresh_sent_;
  std::int64_t last_number_ = 0;
  std::optional<Error> lost_;
  std::string trouble_;
};

}  // namespace nodelock
