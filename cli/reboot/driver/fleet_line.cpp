#include "cli/reboot/driver/fleet_line.h"

#include "cli/rollout/orders/notes.h"

namespace nodelock::reboot {

void FleetLine::observe(Observations& seen) {
  const Settings& settings = machine_.settings();
  const std::string fleet = settings.fleet() ? settings.fleet_socket + '\0' + settings.lock : "";
  if (std::exchange(fleet_, fleet) != fleet) {
    reporter_ = rollout::Reporter(settings.lock);
    listener_ = {};
    sweeper_ = {};
    posts_.reset();
    watches_.reset();
    sweeps_.reset();
  }
  seen.fleet = listener_.orders();
  seen.identity = reporter_.identity();
  seen.slot_news = listener_.slot_news();
}

void FleetLine::report(const Plan& plan) {
  if (fleet_.empty()) return;
  if (!posts_) {
    posts_ = machine_.connect(true);
    watches_ = machine_.connect(true);
    sweeps_ = machine_.connect(true);
  }
  owner_ = plan.report.owner;
  reporter_.report(plan.report, plan.memory.state.attempts.history);
  listener_.listen(plan.report.listening);
  step();
}

std::vector<int> FleetLine::descriptors() const {
  if (!posts_) return {};
  return {posts_->descriptor(), watches_->descriptor(), sweeps_->descriptor()};
}

void FleetLine::step() {
  if (!posts_) return;
  posts_->step(reporter_);
  listener_.know_as({identity().node, machine_.settings().group_names(), identity().handle});
  watches_->step(listener_);
  if (reporter_.is_of_a_node() && identity().is_known()) {
    sweeper_.sweep_as({{machine_.settings().lock, identity().node, owner_}});
    sweeps_->step(sweeper_);
  } else {
    sweeper_.sweep_as(std::nullopt);
  }
}

rollout::Listener::News FleetLine::take_news() {
  using News = rollout::Listener::News;
  return std::max(listener_.take_news(), reporter_.has_news() ? News::some : News::none);
}

std::optional<Error> FleetLine::identify(const State& state) {
  if (identity().is_known()) return std::nullopt;
  const auto& open = state.attempts.open;
  const auto survey = machine_.connect(true)->converse(rollout::SelfSurvey(
      machine_.settings().lock, open && !open->holds.slots.empty() ? open->holds.owner : ""));
  reporter_.learn(survey.identity());
  return survey.error();
}

std::shared_ptr<const Orders> FleetLine::read_orders(const State& state) {
  if (const auto error = identify(state)) return std::make_shared<Orders>(Orders{error});
  const auto survey = machine_.connect(true)->converse(
      rollout::OrderSurvey(machine_.settings().lock, machine_.now().boot));
  listener_.know_as({identity().node, machine_.settings().group_names(), identity().handle});
  listener_.learn(survey.orders());
  return std::make_shared<Orders>(survey.orders());
}

std::shared_ptr<const Picture> FleetLine::read_rows(const State& state, Millis oldest,
                                                    std::int64_t settings_version) {
  if (const auto error = identify(state)) return std::make_shared<Picture>(Picture{error});
  const BootTime now = machine_.now().boot;
  const std::int64_t version = settings_version + listener_.excuses();
  if (rows_ && !rows_->error && rows_version_ == version && now - rows_->asked_at < oldest)
    return rows_;
  rows_version_ = version;
  rows_ =
      std::make_shared<Picture>(machine_.connect(true)
                                    ->converse(rollout::RowSurvey(machine_.settings().lock, now))
                                    .picture());
  return rows_;
}

std::shared_ptr<const Picture> FleetLine::read_row(const std::string& id) {
  const rollout::RowSurvey survey(machine_.settings().lock, machine_.now().boot, id);
  rows_.reset();
  return std::make_shared<Picture>(machine_.connect(true)->converse(survey).picture());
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
