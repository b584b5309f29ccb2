#include "cli/reboot/driver/fleet_line.h"

#include "cli/rollout/orders/notes.h"

namespace nodelock::reboot {

FleetLine::FleetLine(Machine& machine, const rollout::Identity& stored, const std::string& part,
                     std::uint64_t random)
    : machine_(machine), stored_(stored), reporter_(stored, part, random) {}

void FleetLine::report(const Plan& plan) {
  const Settings& settings = machine_.settings();
  if (!settings.fleet()) return reporter_.fall_silent();
  if (!line_ || socket_ != settings.fleet_socket) {
    socket_ = settings.fleet_socket;
    line_ = machine_.connect(true);
    reporter_.on_disconnect({Code::unavailable, "the fleet-socket has changed"},
                            machine_.now().boot);
  }
  reporter_.report(plan.report, plan.memory.state.attempts.history);
  // No row may name a handle that a crash could lose.
  if (std::exchange(stored_, reporter_.identity()) != reporter_.identity()) machine_.store(stored_);
  step();
}

void FleetLine::step() {
  if (!line_) return;
  line_->step(reporter_);
  if (std::exchange(stored_, reporter_.identity()) != reporter_.identity()) machine_.store(stored_);
}

std::shared_ptr<const Orders> FleetLine::read_orders() {
  const auto survey = machine_.connect(true)->converse(
      rollout::OrderSurvey(machine_.settings().lock, machine_.now().boot));
  reporter_.learn(survey.orders());
  return std::make_shared<Orders>(survey.orders());
}

std::shared_ptr<const Picture> FleetLine::read_rows(Millis oldest, std::int64_t settings_version) {
  const BootTime now = machine_.now().boot;
  const bool fits = rows_ && !rows_->error && rows_version_ == settings_version;
  if (fits && now - rows_->asked_at < oldest) return rows_;
  rows_version_ = settings_version;
  rows_ =
      std::make_shared<Picture>(machine_.connect(true)
                                    ->converse(rollout::RowSurvey(machine_.settings().lock, now))
                                    .picture());
  return rows_;
}

std::optional<Error> FleetLine::ask_to_look(const std::vector<rollout::Look>& looks) {
  const auto agent = machine_.connect(true);
  for (const rollout::Look& look : looks) {
    if (auto error = error_of(agent->call(notes_of(order_of(look)).front()))) return error;
  }
  return std::nullopt;
}

std::optional<Error> FleetLine::await_posts(bool (rollout::Reporter::*have_arrived)() const,
                                            const Stop& stop) {
  reporter_.hurry();
  const BootTime give_up = machine_.now().boot + machine_.settings().agent_timeout;
  machine_.sleep(BootTime::max(), [&] {
    return (reporter_.*have_arrived)() || (reporter_.trouble() && machine_.now().boot >= give_up) ||
           stop();
  });
  if ((reporter_.*have_arrived)()) return std::nullopt;
  return reporter_.trouble().value_or(Error{Code::unavailable, "the wait was broken off"});
}

}  // namespace nodelock::reboot
