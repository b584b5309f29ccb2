// The orders to the nodes that --all, --in and --node mean, as notes in the fleet's store.
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_book.h"
#include "cli/rollout/report/history.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

using rollout::Standing;

class FleetBook final : public OrderBook {
 public:
  explicit FleetBook(const CommandLine& line) : line_(line), board_(board_of(line)) {}

  Orders orders() override { return board_.orders(); }
  Picture picture() override { return board_.picture(); }
  Micros time_to_notice() const override { return 15s; }

  std::vector<Order> requests() override {
    Orders all = orders();
    std::erase_if(all.all, [](const Order& order) { return order.kind != OrderKind::request; });
    for (const PostedRow& posted : picture().rows) {
      for (const rollout::KeptRequest& kept : posted.row.kept) {
        auto request = std::ranges::find(all.all, kept.id, &Order::id);
        if (request == all.all.end())
          request = all.all.insert(
              request,
              {.id = kept.id, .by = "an admin", .boots = rollout::Boots(), .action = kept.action});
        if (request->place.empty()) request->boots->emplace(posted.row.abilities->handle, "");
      }
    }
    return all.all;
  }

  bool is_deleted(const std::string& node) override {
    return board_.client().ask(MissingNode{node}).name.has_value();
  }

  bool sleep(BootTime until) override {
    rows_watch_.wait = std::max(to_millis(until - boot_now()), 1ms);
    const Reply reply = board_.client().call(rows_watch_);
    if (reply.error) poll_until({}, until);
    if (!reply.error) rows_watch_.version = reply.get<Named>().name.value_or("");
    return true;
  }

  Fd begin_change() override {
    board_.fence();
    // A pause may be meant for a group that is still being set up.
    if (line_.command == "cancel") require_known(scope_, picture());
    if (line_.command == "pause" && !scope_.nodes.empty())
      rollout::require_known({.nodes = scope_.nodes}, picture());
    return {};
  }

  std::vector<Order> addressed(Order order) const override {
    if (order.kind == OrderKind::resume) {
      order.boots = to_resume_;
      return to_resume_.empty() ? std::vector<Order>() : std::vector{order};
    }
    if (scope_.all) return {order};
    std::vector<Order> copies;
    for (const std::string& group : scope_.groups) copies.emplace_back(order).group = group;
    for (const std::string& node : scope_.nodes) copies.emplace_back(order).node = node;
    return copies;
  }

  rollout::Targets targets() override {
    const Picture now = picture();
    require_nodes(scope_, now);
    return targets_of(
        now.rows, scope_, line_.action,
        line_.older_than ? std::optional(wall_now() - *line_.older_than) : std::nullopt);
  }

  Given give(Order order) override {
    if (!order.boots) return board_.give(order);
    order.id = rollout::new_order_id();
    remove_finished_orders(order.kind == OrderKind::request);
    try {
      return board_.give(order);
    } catch (const Failure& failure) {
      if (!outcome_unknown(failure.code())) throw;
      throw Failure(failure.code(),
                    format("{}; the order may stand all the same: repeat it, or take it back",
                           failure.what()));
    }
  }

  std::vector<std::string> take_back(const Order& order) override {
    if (order.kind != OrderKind::request)
      return board_.take_back(order) ? std::vector{order.subject()} : std::vector<std::string>();
    std::vector<std::string> names;
    Order cancel{.kind = OrderKind::cancel, .id = order.id, .boots = rollout::Boots()};
    for (const PostedRow& posted : picture().rows) {
      if (!scope_.includes(posted.row) || !order.is_open_for(posted.row)) continue;
      names.push_back(*posted.row.node);
      cancel.boots->emplace(posted.row.abilities->handle, "");
    }
    // A node that has seen the request keeps it, and so has to be told.
    if (!names.empty()) board_.give(cancel);
    if (scope_.all || cancel.boots->size() == order.boots->size()) board_.take_back(order);
    return names;
  }

  void log(const std::string& detail) override { board_.log(line_.command, scope_.text(), detail); }

  /// A node posts its row before its last look at the orders. So it either sees the order, or is
  /// named here.
  std::vector<std::string> work_under_way() override {
    std::vector<std::string> sentences;
    try {
      const Picture now = picture();
      for (const PostedRow& each : now.rows) {
        if (each.row.state == NodeState::rebooting && !each.silent && scope_.includes(each.row))
          sentences.push_back(
              format("{} may have run its reboot command already, and this does not undo that",
                     *each.row.node));
      }
      for (const std::string& group : scope_.groups) require_known({.groups = {group}}, now);
    } catch (const Failure& failure) {
      nodelock::log(Priority::warning,
                    format("warning: the order is given, but {}", failure.what()));
    }
    return sentences;
  }

  std::vector<std::string> obstacles(const Order& request) override {
    const Picture now = picture();
    const Orders standing = orders();
    const FleetTable table(now, standing, scope_, wall_now());
    std::vector<std::string> texts;
    for (const Order& pause : pauses_meant(standing, scope_, table))
      texts.push_back(pause.about_pause());
    for (const HaltInfo& halt : table.halts) texts.push_back(rollout::about_halt(halt));
    std::ranges::copy(obstacles_to(request, {now, standing, {.all = true}, wall_now()}, wall_now()),
                      std::back_inserter(texts));
    return texts;
  }

  std::vector<std::string> end_halts(OrderReport& report) override {
    const Picture now = picture();
    require_known(scope_, now);
    const FleetTable table(now, orders(), scope_, wall_now());
    std::vector<std::string> resumed;
    for (const HaltInfo& halt : table.halts) {
      board_.post(rollout::note_of(halt));
      const Reply reply = board_.client().resume(halt.name);
      if (reply.is(Code::not_held)) continue;
      if (reply.error) throw Failure(*reply.error);
      resumed.push_back(halt.name);
    }
    std::vector<std::string> still_down;
    for (const TableLine& each : table.lines) {
      const rollout::Row& row = each.posted.row;
      if (each.standing == Standing::by_hand || each.standing == Standing::maintenance) continue;
      const bool is_stopped = row.state == NodeState::failed || row.state == NodeState::halted;
      if (row.abilities && (is_stopped || each.state == NodeState::lost))
        to_resume_[row.abilities->handle] = row.abilities->boot;
      if (is_stopped) report.record_change(format("{} is told to go on", each.node()));
      if (each.standing == Standing::lost || each.standing == Standing::down ||
          (is_stopped && row.cause == Cause::health)) {
        still_down.push_back(each.node());
        report.sentences.push_back(format("{} is {}, and still counts; {}", each.node(),
                                          name_of(each.state), rollout::advice_about(each.node())));
      }
    }
    report.details.set("still_down", still_down);
    return resumed;
  }

  void follow_up(OrderKind, OrderReport&) override {}

 private:
  /// Every coordinator reads the orders that name nodes, so the finished ones are removed.
  void remove_finished_orders(bool needs_room) {
    const Orders standing = orders();
    const Picture now = picture();
    std::size_t open = 0;
    for (const Order& order : standing.all) {
      if (!order.boots) continue;
      const Order* request =
          order.kind == OrderKind::cancel ? standing.find(OrderKind::request, order.id) : nullptr;
      if (request != nullptr || !is_finished(order, now.rows)) {
        open += order.kind == OrderKind::request ? 1 : 0;
        continue;
      }
      for (const PostedRow& posted : now.rows) {
        if (const auto expiry = expiry_of(order, posted.row))
          board_.add_to_history(*expiry, posted.id);
      }
      board_.take_back(order);
    }
    if (needs_room && open >= rollout::most_requests) {
      throw Failure(Code::limit,
                    format("{} requests are still open, which is the limit; cancel some, "
                           "or forget the nodes that are gone",
                           open));
    }
  }

  const CommandLine& line_;
  const rollout::Scope& scope_ = line_.scope;
  Board board_;
  AwaitNotes rows_watch_{rollout::rows_topic};
  rollout::Boots to_resume_;  ///< the nodes that end_halts() has found stopped
};

}  // namespace

std::unique_ptr<OrderBook> fleet_book(const CommandLine& line) {
  return std::make_unique<FleetBook>(line);
}

}  // namespace nodelock::reboot
