#include "agent/fleet/kubernetes/tokens.h"

#include "agent/fleet/kubernetes/objects.h"
#include "protocol/base/text.h"

namespace nodelock::fleet::kube {

void Tokens::end_all(const store::Reply& outcome) {
  counter_.reset();
  for (auto& [first, claim] : claims_) {
    if (!claim.outcome) claim.outcome = outcome;
  }
}

void Tokens::take(const Reply& reply) {
  const bool is_lost = !is_reading_ && reply.is_conflict();
  if (!reply.is_good() && !reply.is_conflict()) return end_all(failure_of(reply));
  counter_ = reply.is_good() ? reply.leases.at(0) : empty_counter();
  const std::string text = counter_->annotation("next");
  const auto value = counter_->exists() ? parse_number(text) : 0;
  if (!value || *value > INT64_MAX / 4 * 3) {
    return end_all(
        {store::Outcome::refused,
         {Code::storage, printable(format("the Lease {} is damaged, so no token can be granted: {}",
                                          counter_name, text))}});
  }
  value_ = *value;
  reserve(value_);
  if (is_lost) counter_.reset();
  for (auto& [first, claim] : claims_) {
    if (std::exchange(claim.is_being_written, false) && !is_lost) claim.outcome.emplace();
  }
}

void Tokens::advance() {
  if (const auto reply = call_.take()) take(*reply);
  if (call_.is_open()) return;
  const bool reads_ahead = std::exchange(reads_ahead_, false) && claims_.empty();
  if (reads_ahead) counter_.reset();
  Token wanted = 0;
  for (auto& [first, claim] : claims_) {
    if (!claim.outcome && counter_ && first < value_)
      claim.outcome = {.outcome = store::Outcome::lost};
    if (claim.outcome) continue;
    claim.is_being_written = counter_.has_value();
    wanted = std::max(wanted, claim.next);
  }
  if (wanted == 0 && !reads_ahead) return;
  is_reading_ = !counter_;
  if (is_reading_) return call_.start(Get{counter_name});
  Lease lease = *counter_;
  lease.annotations["next"] = std::to_string(wanted);
  call_.start(lease.exists() ? Query(Replace{lease}) : Create{lease});
}

}  // namespace nodelock::fleet::kube
