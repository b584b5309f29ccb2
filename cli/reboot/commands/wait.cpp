// `wait`, and the --wait of `request`.
#include "cli/reboot/commands/wait.h"

#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/json.h"
#include "cli/rollout/report/progress.h"
#include "cli/rollout/slots/precedence.h"
#include "protocol/base/duration.h"
#include "protocol/base/limits.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

using rollout::Progress;

constexpr Micros look_period = 1s;
/// A large fleet is looked at less often, however much changes.
constexpr Micros least_pause_per_row = 10ms;

void print_change(const CommandLine& line, const Progress::Change& change) {
  const Document json{{"at_unix_ms", unix_ms(wall_now())},
                      {"node", change.node},
                      {"state", change.state},
                      {"cause", word_or_null(change.cause)},
                      {"detail", text_or_null(change.detail)}};
  const std::string text =
      format("{}  {}  {}{}{}", format_utc(wall_now(), "%Y-%m-%dT%H:%M:%SZ"), change.node,
             change.state, change.detail.empty() ? "" : "  ", change.detail);
  cli::print(line.json ? json.line() : printable(text) + '\n');
}

int print_ending(const CommandLine& line, const Progress::Ending& ending) {
  if (ending.code) throw Failure(*ending.code, ending.text);
  cli::print(line.json ? Document{{"exit_code", 0}, {"summary", ending.text}}.line()
                       : ending.text + '\n');
  return 0;
}

/// Looks at the nodes until `progress` has an ending, and rides through an outage of the store.
/// `prepare` is called before each look is taken in, and has to fill `progress` in.
int follow(
    OrderBook& book, const CommandLine& line,
    const std::function<void(std::optional<Progress>&, const Orders&, const Picture&)>& prepare) {
  const BootTime give_up = boot_now() + line.wait.value_or(limits::duration);
  std::optional<Progress> progress;
  for (std::string outage;;) {
    Micros least_pause{};
    try {
      const Orders orders = book.orders();
      const Picture picture = book.picture();
      prepare(progress, orders, picture);
      for (const std::string& node : progress->maybe_deleted()) {
        if (book.is_deleted(node)) progress->pass_over_deleted(node);
      }
      for (const auto& change : progress->update(orders, picture, wall_now(), boot_now()))
        print_change(line, change);
      least_pause = least_pause_per_row * std::ssize(picture.rows);
      outage.clear();
    } catch (const Failure& failure) {
      if (!outcome_unknown(failure.code()) || !line.scope.is_given()) throw;
      if (std::exchange(outage, failure.what()).empty())
        log(Priority::warning, format("warning: {}; trying again", outage));
    }
    if (progress && progress->ending()) return print_ending(line, *progress->ending());
    if (boot_now() >= give_up) {
      throw Failure(
          Code::busy,
          format("the time of {} is up, and {}{}", format_duration(*line.wait),
                 outage.empty() ? "these nodes are not through: " + joined(progress->pending())
                                : "the fleet cannot be asked: " + outage,
                 line.command == "wait" ? "" : "; the request still stands"));
    }
    poll_until({}, std::min(give_up, boot_now() + least_pause));
    if (!book.sleep(std::min(give_up, boot_now() + look_period)))
      throw Failure(Code::busy, "the wait was ended by a signal, which cancels nothing");
  }
}

/// One group of each node is enough to reach it.
std::vector<rollout::Look> looks_for(const rollout::Scope& scope, const rollout::Picture& picture,
                                     const rollout::Orders& orders) {
  std::vector<rollout::Look> looks;
  for (const PostedRow& posted : picture.rows) {
    const rollout::Row& row = posted.row;
    const std::string group = row.groups.empty() ? "" : row.groups.front();
    if (scope.includes(row) && row.can_look() && serial_for(looks, group) == 0)
      looks.push_back(next_look(group, orders, wall_now()));
  }
  return looks;
}

}  // namespace

int follow_request(OrderBook& book, const CommandLine& line, const Order& request) {
  const BootTime noticed_at = boot_now() + book.time_to_notice();
  return follow(book, line, [&](auto& progress, const Orders&, const Picture& picture) {
    if (!progress) progress.emplace(request, picture.rows, noticed_at);
  });
}

int wait_for_nodes(const CommandLine& line) {
  const auto book = book_of(line);
  const rollout::Scope scope = line.scope.is_given() ? line.scope : rollout::Scope{.all = true};
  std::vector<rollout::Look> looks;
  return follow(*book, line, [&](auto& progress, const Orders& orders, const Picture& picture) {
    if (!progress) {
      require_nodes(scope, picture);
      for (const std::string& warning : warnings_about(scope, picture, orders, wall_now()))
        log(Priority::warning, "warning: " + warning);
      looks = looks_for(scope, picture, orders);
      progress.emplace(scope, looks, boot_now() + book->time_to_notice());
    }
    for (const rollout::Look& look : looks) {
      if (orders.serial_for(look.group) < look.serial) book->give(order_of(look));
    }
  });
}

}  // namespace nodelock::reboot
