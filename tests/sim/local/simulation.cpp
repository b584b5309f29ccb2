#include "tests/sim/local/simulation.h"

#include <cstdlib>

#include "protocol/base/check.h"
#include "protocol/base/text.h"

namespace nodelock::sim {

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "nodelock-sim.XXXXXX";
  invariant(mkdtemp(name.data()) != nullptr, "there is a temporary folder");
  path = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

Simulation::Simulation(Plan plan)
    : plan_(std::move(plan)),
      dice_(plan_.seed),
      workload_(dice_),
      rules_{.default_ttl = longest_ttl, .max_ttl = longest_ttl, .max_holds = 9} {
  disk_.cut_at_sync = plan_.cut_at_sync;
  start_agent(false);
}

void Simulation::trace(const std::function<std::string()>& line) const {
  if (plan_.trace)
    plan_.trace(format("{:5}.{:06}  {}", machine_.truth / 1s, machine_.truth % 1s / 1us, line()));
}

void Simulation::note(const std::string& kind, const std::string& detail) {
  ++tally_[kind];
  trace([&] { return format("** {} {}", kind, detail); });
}

void Simulation::step() {
  // Often exactly to the next deadline, or a microsecond short of it.
  const auto wake = agent_->wake_at();
  const Micros to_wake = wake ? *wake - machine_.read_clocks().boot : 1h;
  machine_.truth += dice_.one_in(6) && to_wake < 3s
                        ? std::max(to_wake - Micros{dice_.below(2)}, 0us)
                        : Micros{dice_.below(200'000)};
  if (plan_.faults && dice_.one_in(25)) inject_fault();
  if (dice_.one_in(10)) disconnect();
  for (agent::Submission& retry : std::exchange(retries_, {})) submit(std::move(retry));
  for (std::int64_t count = dice_.below(5); count > 0; --count) submit(workload_.next());
  run_agent();
  if (dice_.one_in(3)) audit();
}

void Simulation::submit(agent::Submission submission) {
  submission.ticket = ++last_ticket_;
  trace([&] {
    return format("#{} uid {}: {}", submission.ticket, submission.caller.party.uid,
                  describe(std::get<Request>(submission.body)));
  });
  open_[submission.ticket] = submission;
  agent_->submit(std::move(submission));
}

void Simulation::answer(core::Ticket ticket, Result& result) { said_.emplace_back(ticket, result); }
void Simulation::parked(core::Ticket ticket) { said_.emplace_back(ticket, std::nullopt); }

void Simulation::run_agent() {
  checker_.arrived_up_to(last_ticket_);
  for (bool more = true; more;) {
    said_.clear();
    agent_->turn(*this);
    if (!disk_.powered()) {
      cut_power();
      return;
    }
    std::vector<std::pair<core::Ticket, HoldInfo>> undelivered;
    for (const auto& [ticket, result] : said_) {
      const auto open = open_.find(ticket);
      if (open == open_.end())
        throw Violation(format("#{} was answered twice, or after it left", ticket));
      const Request& request = std::get<Request>(open->second.body);
      trace([&] { return format("#{} -> {}", ticket, result ? describe(*result) : "waits"); });
      if (!result) {
        checker_.parked(machine_.truth, ticket, request);
        continue;
      }
      checker_.answered(machine_.truth, ticket, request, *result);
      workload_.notice(*result);
      if (const auto* error = std::get_if<Error>(&*result))
        ++tally_[format("error {}", name_of(error->code))];
      if (const auto* hold = std::get_if<HoldInfo>(&*result); hold != nullptr && dice_.one_in(12)) {
        note("lost reply", format("#{}", ticket));
        if (hold->created == true && dice_.one_in(2)) undelivered.emplace_back(ticket, *hold);
        retries_.push_back(open->second);
      }
      open_.erase(open);
    }
    for (const auto& [ticket, hold] : undelivered) {
      checker_.withdrawn(ticket, hold.token);
      agent_->withdraw(ticket, hold.name);
    }
    const auto wake = agent_->wake_at();
    more = wake && *wake <= machine_.read_clocks().boot;
  }
  checker_.settled(machine_.truth);
}

void Simulation::audit() {
  for (const char* name : lock_names) submit({.body = Status{name}});
  run_agent();
}

void Simulation::disconnect() {
  if (open_.empty()) return;
  const auto waiter = std::next(open_.begin(), dice_.below(std::ssize(open_)));
  note("disconnect", format("#{}", waiter->first));
  checker_.withdrawn(waiter->first, std::nullopt);
  agent_->withdraw(waiter->first, *lock_name(std::get<Request>(waiter->second.body)));
  open_.erase(waiter);
}

void Simulation::inject_fault() {
  const std::int64_t kind = dice_.below(16);
  if (kind < 3) {
    note("failing syncs");
    disk_.failing_syncs = static_cast<int>(1 + dice_.below(8));
  } else if (kind < 5) {
    note("failing writes");
    disk_.failing_writes = static_cast<int>(1 + dice_.below(8));
  } else if (kind < 7) {
    const Micros step =
        dice_.one_in(2) ? -machine_.wall_error : std::chrono::seconds{dice_.below(7200) - 3600};
    note("clock step", format("{}s", step / 1s));
    machine_.wall_error += step;
    checker_.clock_stepped();
  } else if (kind < 10) {
    const auto pid = static_cast<std::int32_t>(1 + dice_.below(3));
    note("process exit", std::to_string(pid));
    machine_.replace_process(pid);
    checker_.process_exited(machine_.truth, pid);
  } else if (kind == 10) {
    note("suspend");
    machine_.truth += Millis{dice_.below(30'000)};
  } else if (kind == 11) {
    disk_.cut_at_sync = disk_.syncs() + dice_.below(4);
  } else if (kind == 12) {
    cut_power();
  } else if (dice_.one_in(4)) {
    note("restart of a container");
    stop_agent();
    ++machine_.boots;
    machine_.began_at = machine_.truth += Millis{dice_.below(2000)};
    if (dice_.one_in(2)) machine_.booted_at = machine_.truth - dice_.below(100) * 24h;  // a move
    if (machine_.wall_error < -24h) checker_.clock_stepped();
    start_agent(true);
  } else {
    note("crash");
    stop_agent();
    machine_.truth += Millis{dice_.below(2000)};
    start_agent(false);
  }
}

void Simulation::stop_agent() {
  agent_.reset();
  machine_.forget_agent();
  for (auto& [ticket, submission] : std::exchange(open_, {})) {
    checker_.unanswered(machine_.truth, std::get<Request>(submission.body));
    retries_.push_back(std::move(submission));
  }
}

void Simulation::cut_power() {
  note("power cut");
  stop_agent();
  disk_.power_cycle(plan_.tear, dice_.engine);
  if (machine_.wall_error < -24h) checker_.clock_stepped();  // the anchor's clock was never set
  ++machine_.boots;
  machine_.began_at = machine_.booted_at = machine_.truth + Millis{dice_.below(1000)};
  machine_.truth = machine_.booted_at + Millis{dice_.below(500)};
  if (plan_.faults && dice_.one_in(6)) {
    const bool unset = dice_.one_in(2);
    note(unset ? "boot into 1970" : "boot with a right clock");
    machine_.wall_error = unset ? -Machine::epoch - machine_.booted_at : 0s;
    checker_.clock_stepped();
  }
  start_agent(true);
}

void Simulation::start_agent(bool new_boot) {
  const local::LocalSettings settings{.store = {.path = folder_.path / "locks.db",
                                                .reserve_mb = 0,
                                                .max_history = 50,
                                                .vfs = Disk::vfs_name,
                                                .synchronous = plan_.synchronous}};
  checker_.restarted(machine_.truth, new_boot);
  try {
    agent_ = std::make_unique<local::LocalBackend>(rules_, settings, machine_,
                                                   [this](Priority, std::string_view line) {
                                                     trace([&] { return format("log: {}", line); });
                                                   });
  } catch (const Failure& failure) {
    if (disk_.powered()) throw Violation(format("the agent does not start: {}", failure.what()));
  }
  if (disk_.powered()) {
    audit();
  } else {
    cut_power();
  }
}

void Simulation::finish() {
  note("the clients stop");
  disk_.failing_syncs = disk_.failing_writes = 0;
  disk_.cut_at_sync = -1;
  const Micros give_up = machine_.truth + 24h;
  while (const auto wake = agent_->wake_at()) {
    if (machine_.truth > give_up)
      throw Violation("a day after the last fault, the agent has not come to rest");
    machine_.truth += std::max(*wake - machine_.read_clocks().boot, 0us);
    run_agent();
  }
  checker_.finished();
  audit();
}

}  // namespace nodelock::sim
