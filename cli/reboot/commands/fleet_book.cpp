// The orders to the nodes that --all, --in and --node mean, as notes in the fleet's store.
#include "cli/reboot/commands/fleet.h"
#include "cli/reboot/commands/order_book.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {
namespace {

class FleetBook final : public OrderBook {
 public:
  explicit FleetBook(const CommandLine& line) : line_(line), board_(board_of(line)) {}

  Orders orders() override { return board_.orders(); }
  Picture picture() override { return board_.picture(); }
  Micros time_to_notice() const override { return 25s; }

  bool sleep(BootTime until) override {
    poll_until({}, until);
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
    if (order.kind != OrderKind::request) return board_.give(order);
    order.id = rollout::new_order_id();
    make_room_for_a_request();
    try {
      return board_.give(order);
    } catch (const Failure& failure) {
      if (!outcome_unknown(failure.code())) throw;
      throw Failure(failure.code(),
                    format("{}; the request may stand all the same: repeat it, or cancel it",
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
    if (scope_.all || cancel.boots->size() == order.boots->size()) {
      board_.take_back(order);
    } else {
      board_.give(cancel);
    }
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

  std::vector<std::string> obstacles() override {
    std::vector<std::string> texts;
    for (const Order& pause : pauses_meant(orders(), scope_, FleetTable(picture(), scope_, {})))
      texts.push_back(pause.about_pause());
    return texts;
  }

  std::vector<std::string> end_halts(OrderReport& report) override {
    const FleetTable table(picture(), scope_, wall_now());
    excuse_nodes(table, report);
    std::vector<std::string> resumed;
    for (const HaltInfo& halt : table.halts) {
      board_.post(rollout::note_of(halt));
      const Reply reply = board_.client().resume(halt.name);
      if (reply.is(Code::not_held)) continue;
      if (reply.error) throw Failure(*reply.error);
      resumed.push_back(halt.name);
    }
    for (const TableLine& each : table.lines) {
      if (each.state != NodeState::halted || each.cause != Cause::lock) continue;
      report.record_change(
          format("{} is told to resume its own lock, if its reboot has halted that", each.node()));
    }
    return resumed;
  }

  void follow_up(OrderKind, OrderReport&) override {}

 private:
  /// Every coordinator reads the standing requests again and again, so the finished ones are
  /// removed.
  void make_room_for_a_request() {
    const Orders standing = orders();
    const Picture now = picture();
    std::size_t open = 0;
    for (const Order& request : standing.of(OrderKind::request)) {
      if (is_finished(request, now.rows)) {
        board_.take_back(request);
      } else if (++open >= rollout::most_requests) {
        throw Failure(Code::limit,
                      format("{} requests are still open, which is the limit; cancel some, "
                             "or forget the nodes that are gone",
                             open));
      }
    }
  }

  void excuse_nodes(const FleetTable& table, OrderReport& report) {
    const Orders standing = orders();
    std::vector<std::string> names;
    for (const TableLine& line : table.lines) {
      const Order excuse = excuse_for(line.posted, rollout::keep_history);
      if (!is_in_trouble(line.posted)) {
        if (standing.find(OrderKind::excuse, excuse.id) != nullptr) board_.take_back(excuse);
        continue;
      }
      names.push_back(line.node());
      report.sentences.push_back(
          format("{} is {}, and is excused: the other nodes go on without it", line.node(),
                 name_of(line.state)));
      if (!standing.is_excused(line.posted)) report.changed = board_.give(excuse).changed;
    }
    report.details.set("excused", names);
  }

  const CommandLine& line_;
  const rollout::Scope& scope_ = line_.scope;
  Board board_;
};

}  // namespace

std::unique_ptr<OrderBook> fleet_book(const CommandLine& line) {
  return std::make_unique<FleetBook>(line);
}

}  // namespace nodelock::reboot
