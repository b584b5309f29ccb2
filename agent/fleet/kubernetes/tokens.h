// The counter from which tokens are claimed, after a record has been read and before it is written.
#pragma once

#include "agent/fleet/kubernetes/server_link.h"
#include "agent/fleet/store/store.h"

namespace nodelock::fleet::kube {

class Tokens {
 public:
  Tokens(ServerLink& link, Token first) : call_(link), next_(first) {}

  /// A token that no claim has reached, as far as this agent knows.
  Token next() const { return next_; }
  /// Keeps next() above the tokens of a grant that is about to claim them.
  void reserve(Token next) { next_ = std::max(next_, next); }

  /// Reads the counter ahead of a claim. The claim then takes one call, unless another agent has
  /// claimed tokens in between.
  void read_ahead() { reads_ahead_ = true; }
  /// Claims the tokens from `first` up to `next`. Claims that come together share one write.
  void claim(Token first, Token next) { claims_[first] = {next}; }
  void drop(Token first) { claims_.erase(first); }
  /// Returns how the claim has ended, once it has. It is lost if the counter has passed `first`.
  std::optional<store::Reply> outcome(Token first) const { return claims_.at(first).outcome; }

  void advance();

 private:
  struct Claim {
    Token next = 0;
    bool is_being_written = false;
    std::optional<store::Reply> outcome;
  };

  void take(const Reply& reply);
  void end_all(const store::Reply& outcome);

  ServerLink::Call call_;
  bool is_reading_ = false;
  bool reads_ahead_ = false;
  std::optional<Lease> counter_;  ///< as last seen, unless that is known to be outdated
  Token value_ = 0;
  Token next_;
  std::map<Token, Claim> claims_;
};

/// Returns what a failed call means for the core.
inline store::Reply failure_of(const Reply& reply) {
  const auto refusal = refusal_in(reply);
  return refusal ? store::Reply{store::Outcome::refused, *refusal}
                 : store::Reply{store::Outcome::unknown};
}

}  // namespace nodelock::fleet::kube
