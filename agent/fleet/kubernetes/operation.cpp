#include "agent/fleet/kubernetes/operation.h"

namespace nodelock::fleet::kube {

Sequence SeenLock::as_of(const Lease& version) const {
  constexpr Sequence changes_in_a_life = Sequence{1} << 32;
  return epoch * changes_in_a_life +
         parse_number(version.annotation("changes")).value_or(0) % changes_in_a_life;
}

void Shared::see(const std::string& name, const Lease& lease) {
  SeenLock& seen = locks[name];
  // A restore from a backup, or an edit by hand, makes the count of changes go back.
  if (seen.epoch == 0 || seen.lease.uid != lease.uid || seen.as_of(lease) < seen.as_of(seen.lease))
    seen.epoch = ++epochs;
  seen.lease = lease;
}

BootTime Operation::advance() {
  for (std::optional<Reply> reply; !result && (reply = call_.take());) on_reply(*reply);
  if (!result && !call_.is_open() && shared_.now >= paused_until_) go_on();
  return shared_.now < paused_until_ ? paused_until_ : BootTime::max();
}

void Operation::back_off(Micros first, Micros longest) {
  const Micros pause = doubling_pause(first, ++tries_, longest);
  paused_until_ = shared_.now + Micros(static_cast<std::int64_t>(shared_.random()) % pause.count());
}

bool Operation::take_page(const Reply& reply, const Texts& labels) {
  found_.insert(found_.end(), reply.leases.begin(), reply.leases.end());
  if (!reply.next.empty()) ask(Select{labels, reply.next});
  return reply.next.empty();
}

Error why_unavailable(const Shared& shared) {
  const TwoClocks& clocks = shared.link.clocks;
  if (clocks.least_if_different(shared.now)) {
    return {
        .code = Code::unavailable,
        .message = format("the API server's clock shows {}, and this node's shows {}; they must "
                          "not differ by more than 2s, so set the one that is wrong",
                          format_utc(clocks.rough(shared.now)), format_utc(clocks.own(shared.now))),
        .clocks_differ = true};
  }
  const std::string& trouble = shared.link.trouble();
  return {Code::unavailable, format("the API server does not answer in time{}{}",
                                    trouble.empty() ? "" : ": ", trouble)};
}

}  // namespace nodelock::fleet::kube
