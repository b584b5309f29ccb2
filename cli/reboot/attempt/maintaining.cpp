// A maintenance: the node is drained, and its holds last until the deadline.
#include "cli/reboot/attempt/steps.h"
#include "protocol/base/duration.h"

namespace nodelock::reboot {

Next go_on(const Context& c, Maintaining& step) {
  Attempt& open = c.attempt();
  if (c.must_ask_for_orders() && !c.seen.terminating) return Decision{{Effect::Kind::ask_fleet}};
  const auto& kept = c.needs.requests.maintenance;
  const Micros left = kept ? kept->order.left(c.now) : c.settings.lock_ttl;
  if (left <= 0s) {
    const Verdict overdue = failed(Cause::maintenance,
                                   "the maintenance has passed its deadline; give it more time, or "
                                   "end it with 'nodelock-reboot maintenance --end'");
    c.trouble().record(overdue, c.now);
    return end_pass(overdue);
  }
  c.trouble().stands = false;
  if (kept && !kept->order.reason.empty()) open.reason = kept->order.reason;

  Verdict verdict = down(Cause::maintenance, open.reason);
  verdict.text =
      format("the node is in maintenance for another {}: {}", format_duration(left), open.reason);
  // Each pass extends the holds, since an agent may allow less than all the time at once.
  if (step.pass.extended_for != (kept ? kept->order.id : "")) {
    return Decision{{.kind = Effect::Kind::extend_holds,
                     .locks = open.holds.locks(),
                     .subject = kept ? kept->order.id : "",
                     .span = std::chrono::ceil<Millis>(left)},
                    verdict};
  }
  if (kept) {
    if (!step.pass.trouble.empty())
      verdict.text += "; its holds could not be extended: " + step.pass.trouble;
    c.trouble().pass.retry_at =
        c.now.boot + (step.pass.trouble.empty() ? left : std::min<Micros>(left, 10s));
    return end_pass(verdict);
  }
  open.came_back = true;
  open.returned_at = c.now;
  enter(c, Returned{});
  return std::nullopt;
}

void on_extension(const Context& c, const Completion& done) {
  if (auto* step = std::get_if<Maintaining>(&c.attempt().step)) {
    step->pass = {{done.effect.subject, done.error ? done.error->message : ""}};
  } else {
    std::get<Soaking>(c.attempt().step).pass.extend_at =
        c.now.boot + (done.error ? 1s : c.settings.lock_ttl / 3);
  }
}

}  // namespace nodelock::reboot
