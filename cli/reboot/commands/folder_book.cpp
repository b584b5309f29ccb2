// The orders to this node, as files in its state folder.
#include "cli/reboot/commands/order_book.h"
#include "cli/reboot/inputs/shell_line.h"
#include "cli/reboot/planner/own_orders.h"
#include "cli/reboot/planner/row.h"
#include "cli/reboot/service/coordinator.h"
#include "cli/reboot/service/hooks.h"
#include "cli/rollout/board/board.h"
#include "protocol/base/phrases.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

constexpr const char* too_late =
    "the reboot command has already been run in this boot, and this does not undo that";

std::string local_author() {
  const std::string user = rollout::present_user();
  return format("{}{}uid {}", user, user.empty() ? "" : ", ", geteuid());
}

class FolderBook final : public OrderBook {
 public:
  explicit FolderBook(const CommandLine& line) : line_(line), machine_(line) {}

  Orders orders() override { return folder_.orders(); }

  std::vector<Order> requests() override {
    std::vector<Order> all = orders().all;
    std::erase_if(all, [](const Order& order) { return order.kind != OrderKind::request; });
    return all;
  }

  bool is_deleted(const std::string&) override { return false; }

  Picture picture() override {
    const Forecast forecast = machine_.forecast(Forecast::Question::progress);
    rollout::Row row = row_for(machine_.settings(), forecast.plan, forecast.verdict, forecast.seen,
                               machine_.now());
    row.node = host_name();
    row.detail = forecast.verdict.text;
    row.owner.clear();
    row.abilities = {{.looks = forecast.running == Running::service, .accepts_requests = true}};
    // Only what has been stored is done.
    row.looked = forecast.stored.needs.looked;
    row.met = row.failed = {};
    forecast.stored.needs.requests.add_to(row);
    const auto& open = forecast.stored.attempts.open;
    if (open && !row.absence) row.absence = {.owner = open->holds.owner};
    if (open && row.state == NodeState::idle) row.state = NodeState::recovering;
    if (row.absence && !(open && open->is<Maintaining>())) row.absence->maintenance_until.reset();
    return {.rows = {{.row = row}}};
  }

  Micros time_to_notice() const override { return 2s; }

  bool sleep(BootTime until) override {
    return machine_.runner().sleep(until, [&] { return machine_.runner().terminating(); });
  }

  Fd begin_change() override { return folder_.lock_for_order(); }

  std::vector<Order> addressed(Order order) const override { return {order}; }

  rollout::Targets targets() override {
    const std::string& hooks_dir = machine_.settings().hooks_dir;
    if (!line_.action.empty() && !has(find_actions(hooks_dir), line_.action))
      return {.unable = {format("{} ({}/actions/{} is not an executable file)", host_name(),
                                hooks_dir, line_.action)}};
    if (line_.older_than &&
        machine_.forecast().plan.memory.state.needs.boot->age(machine_.now()) < *line_.older_than)
      return {.too_young = {host_name()}};
    return {.nodes = {host_name()}};
  }

  Given give(Order order) override {
    order.id = rollout::new_order_id();
    order.at = machine_.order_stamp();
    order.by = local_author();
    order.boots.reset();
    const Given given = merged_with(orders(), order, folder_.state_if_readable());
    folder_.save(given.standing);
    return given;
  }

  std::vector<std::string> take_back(const Order& order) override {
    const bool had_run_out =
        order.kind == OrderKind::pause && order.fault.empty() && order.left(machine_.now()) <= 0s;
    if (!folder_.remove(order) || had_run_out) return {};
    return {host_name()};
  }

  void log(const std::string& detail) override {
    try {
      folder_.add_to_log({wall_now(), line_.command, "this node", detail, local_author()});
    } catch (const Failure& failure) {
      rollout::warn_of_gap_in_history(failure);
    }
  }

  std::vector<std::string> work_under_way() override {
    const auto open = folder_.state_if_readable().attempts.open;
    if (open && open->is<Acting>())
      return {
          format("the action {} has already begun, and this does not stop it", open->work.action)};
    if (awaited_reboot()) return {too_late};
    return {};
  }

  std::vector<std::string> obstacles(const Order&) override {
    std::vector<std::string> texts;
    try {
      const Forecast forecast = machine_.forecast();
      for (const Verdict& each :
           objections(machine_.settings(), forecast.stored, forecast.seen, machine_.now()))
        texts.push_back(each.text);
      const Verdict& verdict = forecast.verdict;
      const bool is_another = texts.empty() || verdict.state != NodeState::deferred;
      if (verdict.code && is_another && verdict.cause != Cause::maintenance &&
          !has(texts, verdict.text))
        texts.push_back(with_whole_line(verdict.text, verdict.output.command));
      if (forecast.running != Running::service) {
        texts.emplace_back(
            "no coordinator is running as a service; start it with 'systemctl start "
            "nodelock-reboot', or make a pass with 'nodelock-reboot --once'");
      }
    } catch (const Failure& damaged) {
      texts.emplace_back(damaged.what());
    }
    return texts;
  }

  std::vector<std::string> end_halts(OrderReport& report) override {
    const State state = folder_.state();
    std::vector<std::string> resumed;
    for (const LockName& lock : locks_of(line_.settings, state.attempts.locks())) {
      const LockView view = machine_.locks().look(lock);
      const bool halted = is_own_halt(lock, view, state.attempts.owner());
      const auto error = halted ? machine_.locks().resume(lock) : view.error;
      if (halted && !error) {
        resumed.push_back(lock.name);
      } else if (error && error->code == Code::halted) {
        report.sentences.push_back(format("another node's halt is left alone: {}", error->message));
      } else if (error && error->code != Code::not_held) {
        report.trouble = error;
      }
    }
    if (machine_.order_stamp().clock_behind)
      report.record_change(
          format("the present clock is accepted: it is {}", format_utc(wall_now())));
    if (state.attempts.stays_halted && state.new_resume(orders()) == nullptr)
      resumed.push_back(line_.settings.lock);
    const bool has_failed = !state.needs.missed_kernel.empty() || state.attempts.trouble.stands ||
                            state.needs.repeats >= line_.settings.max_repeats;
    if (has_failed && state.new_resume(orders()) == nullptr)
      report.record_change("the failure is cleared");
    awaited_ = awaited_reboot();
    return resumed;
  }

  void follow_up(OrderKind kind, OrderReport& report) override {
    if (kind == OrderKind::cancel) awaited_ = awaited_reboot();
    if (kind == OrderKind::cancel && awaited_) give({.kind = kind});
    if (awaited_) close_attempt_without_reboot(*awaited_, report);
    if (kind == OrderKind::cancel && machine_.config().ever_good()) say_what_still_asks(report);
  }

 private:
  /// Returns the owner of the open attempt, if its reboot command has been run in this boot.
  std::optional<std::string> awaited_reboot() {
    const auto open = folder_.state_if_readable().attempts.open;
    if (!open || !open->awaits_reboot(folder_.command_run_for(), machine_.now()))
      return std::nullopt;
    return open->holds.owner;
  }

  /// Closes the attempt, or waits until the coordinator has closed it.
  void close_attempt_without_reboot(const std::string& owner, OrderReport& report) {
    const auto is_open = [&](const State& state) {
      return state.attempts.open && state.attempts.owner() == owner;
    };
    State state = machine_.forecast().plan.memory.state;
    if (is_open(state) && state.attempts.open->is<Rebooting>()) {
      std::erase(report.sentences, too_late);
      report.sentences.push_back(
          format("{}; if no reboot comes, abort.d runs once the hold has ended", too_late));
      return;
    }
    const auto& repairs = state.attempts.trouble.repairs;
    for (state = folder_.state();
         is_open(state) && !repairs && coordinator_of(state) != Running::none;
         state = folder_.state()) {
      if (!sleep(boot_now() + 50ms))
        throw Failure(Code::busy, "the order stands, and the coordinator is still carrying it out");
    }
    if (is_open(state) && coordinator_of(state) == Running::none)
      state = Coordinator(machine_, false).make_pass(Trigger::closing).memory.state;
    if (is_open(state)) {
      const Verdict why = repairs ? repairs->why : failed(Cause::config, machine_.config().fault());
      throw Failure(why.code.value_or(Code::failed),
                    format("the attempt stays open: {}", why.text));
    }
    std::erase(report.sentences, too_late);
    report.record_change("no reboot came, so abort.d has run and the attempt is closed");
  }

  void say_what_still_asks(OrderReport& report) {
    const State state = folder_.state_if_readable();
    Observations seen;
    const Settings& settings = machine_.world().observe(seen);
    machine_.look({Effect::Kind::ask_sentinel}, state, seen, never_stop);

    const bool is_needed = seen.answers.sentinel && seen.answers.sentinel->needed;
    report.details.set("needed", is_needed);
    if (is_needed) {
      report.sentences.emplace_back(
          "the sentinel still asks for a reboot; to hold that off, run 'nodelock-reboot pause "
          "DURATION'");
    }
    if (settings.accept_requests &&
        !machine_.forecast().plan.memory.state.needs.requests.kept.empty()) {
      report.sentences.push_back(format(
          "a request of the fleet still stands; to take it back, run 'nodelock-reboot cancel "
          "--node {}'",
          shell_word(machine_.fleet().identity().node)));
    }
  }

  const CommandLine& line_;
  LinuxMachine machine_;
  const StateDir& folder_ = machine_.folder();
  std::optional<std::string> awaited_;  ///< as awaited_reboot() said before the order was given
};

}  // namespace

std::unique_ptr<OrderBook> folder_book(const CommandLine& line) {
  return std::make_unique<FolderBook>(line);
}

}  // namespace nodelock::reboot
