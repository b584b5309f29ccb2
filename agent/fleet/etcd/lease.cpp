#include "agent/fleet/etcd/lease.h"

namespace nodelock::fleet {
namespace {

constexpr std::int64_t lease_seconds = 6;
constexpr Micros renew_period = 2s;

}  // namespace

BootTime Lease::keep(bool wanted, BootTime now) {
  if (!wanted) {
    refusal_.reset();
    call_ = {};
    if (id_ != 0 && now >= renewed_at_ + renew_period) id_ = 0;
    return id_ != 0 ? renewed_at_ + renew_period : BootTime::max();
  }
  if (call_) return BootTime::max();
  const BootTime due = std::max(back_off_.next_try(), id_ != 0 ? renewed_at_ + renew_period : now);
  if (now < due) return due;
  call_ = link_.start(id_ != 0 ? kv::Query(kv::RenewLease{id_}) : kv::GrantLease{lease_seconds},
                      [this, now](const kv::Reply& reply) { on_reply(reply, now); });
  return BootTime::max();
}

void Lease::on_reply(const kv::Reply& reply, BootTime sent) {
  refusal_ = reply.is_refusal() ? std::optional(reply.fault->error()) : std::nullopt;
  if (reply.fault) return back_off_.failed(sent);
  back_off_.succeeded();
  id_ = reply.lease;
  renewed_at_ = sent;
}

}  // namespace nodelock::fleet
