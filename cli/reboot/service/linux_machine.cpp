#include "cli/reboot/service/linux_machine.h"

#include <cerrno>
#include <csignal>
#include <random>

#include "cli/reboot/planner/clock.h"
#include "cli/reboot/service/hooks.h"
#include "cli/reboot/service/sentinels.h"
#include "cli/reboot/service/socket_line.h"
#include "cli/reboot/service/systemd.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// A pod's host name is not its node's.
std::string name_of_machine() { return environment("NODE_NAME").value_or(host_name()); }

/// The same for one coordinator in every boot. Cloned machines differ at least in their names.
double steady_share(const StateDir& folder) {
  const std::string identity =
      read_file("/etc/machine-id").value_or("") + name_of_machine() + real_path(folder.path());
  std::seed_seq seed(identity.begin(), identity.end());
  return static_cast<double>(std::mt19937(seed)()) / (1.0 + std::mt19937::max());
}

BootTime start_of_init() {
  const std::int64_t ticks = process_info(1).value_or(ProcessInfo{}).start_ticks;
  const Seconds since_boot{ticks / sysconf(_SC_CLK_TCK)};
  return since_boot < boot_now().time_since_epoch() ? BootTime{since_boot} : BootTime{};
}

}  // namespace

Running coordinator_of(const State& state) {
  const auto& process = state.coordinator;
  if (!process || process->boot_id != boot_id()) return Running::none;
  const auto info = process_info(process->pid);
  // /proc may hide other users' processes.
  const bool lives = info ? !info->ended && info->start_ticks == process->start_ticks
                          : kill(process->pid, 0) != 0 && errno == EPERM;
  return !lives ? Running::none : process->service ? Running::service : Running::once;
}

LinuxMachine::LinuxMachine(const CommandLine& line)
    : folder_(line.settings.state_dir),
      config_(line, folder_.last_good_config()),
      agents_{Locks(*this), FleetLine(*this)},
      runner_(agents_, line.command.empty() && !line.once && !line.dry_run),
      jitter_share_(steady_share(folder_)),
      init_started_(start_of_init()),
      soft_reboots_(soft_reboot_count()) {}

Stamp LinuxMachine::now() { return {wall_now(), boot_now(), boot_id(), soft_reboots_}; }

void LinuxMachine::begin_pass() {
  logged_skips_.clear();
  if (const auto count = soft_reboot_count()) soft_reboots_ = count;
}

Stamp LinuxMachine::order_stamp() {
  Stamp stamp = now();
  if (clock_is_behind(folder_.state_if_readable(), folder_.orders(), stamp))
    stamp.clock_behind = true;
  return stamp;
}

void LinuxMachine::follow_coordinator() {
  const State state = folder_.state_if_readable();
  const bool has_bad_file = state.standing == NodeState::failed && state.attempts.trouble.last &&
                            state.attempts.trouble.last->code == Code::config;
  if (coordinator_of(state) != Running::none && !has_bad_file)
    config_.follow_coordinator(folder_.last_good_config());
}

Forecast LinuxMachine::forecast(Forecast::Question question) {
  follow_coordinator();
  const State state = folder_.state();
  minds_fleet_fault_ = config_.line().dry_run || config_.line().has_failed_for_fleet(state);
  return {world_, state, coordinator_of(state), question};
}

void LinuxMachine::become_coordinator() {
  coordinating_ = minds_fleet_fault_ = true;
  try {
    take_folder();
  } catch (const Failure& failure) {
    // The pass reports a folder that is full or read-only, and runs failed.d.
    if (failure.code() != Code::storage) throw;
  }
  record_new_settings();
}

void LinuxMachine::take_folder() {
  if (folder_lock_ && folder_lock_->still_holds()) return;
  if (!name_lock_) name_lock_ = lock_name_of(folder_.path());
  folder_lock_.emplace(folder_);
  runner_.watch_orders(folder_.path());
}

bool LinuxMachine::follow_files() {
  const std::int64_t version = config_.version();
  config_.refresh(runner_.take_hup());
  const bool is_ignored = config_.watch().state() == ConfigWatch::State::ignored;
  if (!std::exchange(ignores_config_, is_ignored) && is_ignored) {
    log(Priority::warning,
        format("{} is empty or missing, so the earlier settings stay; to use it as it is, send HUP",
               config_.line().config_path));
  }
  // The next store takes the folder again.
  const bool has_lost_folder = folder_lock_ && !folder_lock_->still_holds();
  if (has_lost_folder) folder_lock_.reset();
  if (config_.version() == version && !has_lost_folder) return false;
  record_new_settings();
  return true;
}

void LinuxMachine::record_new_settings() {
  if (!config_.fault().empty()) return;
  for (const std::string& warning : config_.line().warnings())
    log(Priority::warning, "warning: " + warning);
  try {
    folder_.save_last_good_config(config_.line().config_text);
  } catch (const Failure& failure) {
    log(Priority::warning, failure.what());
  }
}

void LinuxMachine::observe(Observations& seen) {
  runner_.take_events();
  if (coordinating_) follow_files();
  seen.settings_version = config_.version();
  seen.config_still_at = config_.watch().still_at();
  seen.ordinary_user = !coordinating_ && !folder_.writable();
  seen.command_run_for = folder_.command_run_for();
  seen.actions = find_actions(settings().hooks_dir);
  seen.config_fault = config_.fault();
  if (seen.config_fault.empty() && minds_fleet_fault_)
    seen.config_fault = config_.line().fleet_fault;
  seen.settings_unknown = !config_.ever_good();
  seen.orders = folder_.orders();
  seen.terminating = runner_.terminating();
  seen.health = runner_.health.last_round();
  seen.kernel = kernel_release();
  seen.init_started = init_started_;
  seen.jitter_share = jitter_share_;
  seen.random = random_number();
  seen.sentinel_file.reset();
  if (settings().has_sentinel_file()) seen.sentinel_file = sentinel_at(settings().sentinel);
}

std::string LinuxMachine::store(const State& state) {
  try {
    take_folder();
    folder_.save(state);
    storage_fault_.clear();
  } catch (const Failure& failure) {
    if (std::exchange(storage_fault_, failure.what()) != failure.what())
      log(Priority::warning, failure.what());
  }
  return storage_fault_;
}

std::unique_ptr<AgentLine> LinuxMachine::connect(bool fleet) {
  return std::make_unique<SocketLine>(
      Client(fleet ? settings().fleet_socket : settings().socket, settings().agent_timeout),
      runner_);
}

void LinuxMachine::tell(std::string_view message) {
  if (coordinating_) log(Priority::info, message);
}

std::string LinuxMachine::storage_fault() { return folder_.write_fault(); }

void LinuxMachine::export_variables(const State& state) {
  const std::string& node = agents_.fleet.identity().node;
  runner_.variables = {{"NODELOCK_REBOOT_NODE", node.empty() ? name_of_machine() : node}};
  if (!state.attempts.open) return;
  const Attempt& open = *state.attempts.open;
  const char* work = open.work.is_reboot()      ? "reboot"
                     : open.work.is_maintenance ? "maintenance"
                                                : "action";
  runner_.variables.insert({{"NODELOCK_NAME", open.holds.lock},
                            {"NODELOCK_TOKEN", std::to_string(open.holds.token)},
                            {"NODELOCK_REBOOT_REASON", printable(open.reason)},
                            {"NODELOCK_REBOOT_WORK", work},
                            {"NODELOCK_REBOOT_DRAINED", open.drained ? "true" : ""},
                            {"NODELOCK_REBOOT_ACTION", open.work.action}});
}

}  // namespace nodelock::reboot
