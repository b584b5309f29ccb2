#include "cli/reboot/service/fleet_line.h"

#include "cli/rollout/notes.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// Differs between two coordinators on one node, and between clones that share a node id.
std::string part_of_row(const StateDir& folder) {
  const std::string hardware = read_file("/sys/class/dmi/id/product_uuid").value_or("");
  return fingerprint(format("{} {} {}", host_name(), real_path(folder.path()), hardware));
}

}  // namespace

FleetLine::FleetLine(const Config& config, const StateDir& folder)
    : config_(config),
      folder_(folder),
      stored_(folder.identity()),
      reporter_(stored_, part_of_row(folder), random_number()),
      client_(new_client()) {}

void FleetLine::report(const Plan& plan) {
  if (!settings().fleet()) return reporter_.fall_silent();
  if (client_.socket() != settings().fleet_socket) {
    client_ = new_client();
    reporter_.on_disconnect({Code::unavailable, "the fleet-socket has changed"}, boot_now());
  }
  has_reported_ = true;
  reporter_.report(plan.report, plan.memory.state.history);
  store_identity();
  step();
}

void FleetLine::step() {
  if (!has_reported_) return;
  line_.step(reporter_);
  store_identity();
}

void FleetLine::store_identity() {
  if (std::exchange(stored_, reporter_.identity()) == reporter_.identity()) return;
  try {
    folder_.save(stored_);
  } catch (const Failure& failure) {
    log(Priority::warning, failure.what());
  }
}

std::shared_ptr<const FleetOrders> FleetLine::read_orders() {
  const auto survey = new_client().converse(rollout::OrderSurvey(settings().lock, boot_now()));
  reporter_.learn(survey.orders());
  return std::make_shared<FleetOrders>(survey.orders());
}

std::shared_ptr<const Picture> FleetLine::read_rows(Millis oldest) {
  const bool fits = rows_ && !rows_->error && rows_version_ == config_.version();
  if (fits && boot_now() - rows_->asked_at < oldest) return rows_;
  rows_version_ = config_.version();
  rows_ = std::make_shared<Picture>(
      new_client().converse(rollout::RowSurvey(settings().lock, boot_now())).picture());
  return rows_;
}

std::optional<Error> FleetLine::ask_to_look(const std::vector<rollout::Look>& looks) {
  Client client = new_client();
  for (const rollout::Look& look : looks) {
    const Result answer = client.answer_to(note_of(look));
    if (const Error* error = error_in(answer)) return *error;
  }
  return std::nullopt;
}

}  // namespace nodelock::reboot
