#include "agent/fleet/kubernetes/bell.h"

#include "agent/fleet/kubernetes/objects.h"

namespace nodelock::fleet::kube {

Bell::Bell(ServerLink& link, const core::Node& node)
    : link_(link),
      node_(node),
      name_(empty_bell(node.id).name),
      watch_(link),
      setup_call_(link),
      check_call_(link) {}

void Bell::ring(const std::string& bell) {
  link_.send_and_forget(Annotate{bell, {{"ring", new_mark()}}});
}

BootTime Bell::advance(BootTime now) {
  const BootTime watch_at = keep_watching(now);
  const BootTime check_at = keep_checking(now);
  set_up();
  return std::min(watch_at, check_at);
}

BootTime Bell::keep_watching(BootTime now) {
  while (const auto event = watch_.take()) {
    event->is_good() ? watch_back_off_.succeeded() : watch_back_off_.failed(now);
    if (event->is_good()) on_change(*event);
  }
  if (watch_.is_open()) return BootTime::max();
  if (now < watch_back_off_.next_try()) return watch_back_off_.next_try();
  watch_.start(Follow{name_});
  // The bell may be missing, if the server could not be reached when it was to be made.
  if (setup_ == Setup::done) setup_ = Setup::wanted;
  return BootTime::max();
}

void Bell::on_change(const Reply& event) {
  const Lease& bell = event.leases.at(0);
  if (event.is_deletion) return;
  if (std::exchange(last_ring_, bell.annotation("ring")) != bell.annotation("ring")) ++rings_;
  const std::string challenge = bell.annotation("challenge");
  if (!challenge.empty() && !challenge.starts_with(format("{:x}-", node_.agent)) &&
      bell.annotation("protest") != challenge)
    link_.send_and_forget(Annotate{name_, {{"protest", challenge}}});
}

/// The bell belongs to the Node, and so goes with it.
void Bell::set_up() {
  if (setup_ == Setup::wanted) {
    setup_call_.start(GetNode{lower(node_.name)});
    setup_ = Setup::finding_node;
  }
  const auto reply = setup_call_.take();
  if (!reply) return;
  if (std::exchange(setup_, Setup::done) == Setup::creating) return;
  Lease bell = empty_bell(node_.id);
  bell.holder = node_.name;
  if (reply->is_good()) bell.owner = {lower(node_.name), reply->leases.at(0).uid};
  setup_call_.start(Create{bell});
  setup_ = Setup::creating;
}

BootTime Bell::keep_checking(BootTime now) {
  using Move = DuplicateCheck::Move;
  if (const auto reply = check_call_.take()) {
    if (reply->is_missing() && setup_ == Setup::done) setup_ = Setup::wanted;
    if (!reply->is_good()) {
      check.on_failure(refusal_in(*reply), now);
    } else if (move_ == Move::challenge) {
      check.on_challenged(0, now);
    } else if (const Lease& bell = reply->leases.at(0); bell.annotation("protest") == challenge_) {
      check.on_judged(DuplicateAgent::alive);
    } else {
      check.on_judged(bell.annotation("challenge") == challenge_ ? DuplicateAgent::none
                                                                 : DuplicateAgent::unknown);
    }
  }
  if (const Move move = check.next_move(now); move != Move::none) {
    move_ = move;
    if (move == Move::challenge) challenge_ = new_mark();
    check_call_.start(move == Move::challenge ? Query(Annotate{name_, {{"challenge", challenge_}}})
                                              : Get{name_});
  }
  return check.wake_at();
}

}  // namespace nodelock::fleet::kube
