#include "cli/rollout/report/history.h"

namespace nodelock::rollout {
namespace {

bool repeats(const PastAttempt& last, const PastAttempt& next) {
  const auto kind = [](const PastAttempt& attempt) {
    return std::tie(attempt.outcome, attempt.detail, attempt.reason, attempt.action, attempt.by,
                    attempt.kernel_after);
  };
  const bool went_well = next.outcome == Outcome::rebooted || next.outcome == Outcome::done ||
                         next.outcome == Outcome::late || next.outcome == Outcome::booted ||
                         next.outcome == Outcome::maintained;
  return !went_well && kind(last) == kind(next);
}

}  // namespace

void add_to_history(std::vector<PastAttempt>& history, PastAttempt attempt,
                    std::int64_t least_number) {
  if (!history.empty() && repeats(history.back(), attempt)) {
    PastAttempt& last = history.back();
    ++last.count;
    last.ended = attempt.ended;
    if (attempt.out_of_service)
      last.out_of_service = last.out_of_service.value_or(0ms) + *attempt.out_of_service;
    return;
  }
  attempt.number = std::max(history.empty() ? 1 : history.back().number + 1, least_number);
  // The age counts from the entry before this one, so a clock that is far ahead erases nothing.
  const WallTime oldest =
      std::min(history.empty() ? attempt.ended : history.back().ended, attempt.ended) -
      keep_history;
  std::erase_if(history, [&](const PastAttempt& past) {
    return past.ended < oldest || past.number <= attempt.number - attempts_per_node;
  });
  history.push_back(std::move(attempt));
}

std::optional<NodeAttempt> lost_attempt_of(const PostedRow& posted, WallTime now) {
  const Row& row = posted.row;
  if (standing_of(posted, {}, now) != Standing::lost || (!row.absence && row.owner.empty()))
    return std::nullopt;
  const Absence absence =
      row.absence.value_or(Absence{.since = row.since.value_or(now - posted.age)});
  return NodeAttempt{row.node,
                     row.groups,
                     {.reason = absence.reason,
                      .began = absence.since,
                      .ended = std::max(now, absence.since),
                      .kernel_before = row.kernel,
                      .outcome = Outcome::lost,
                      .detail = "its hold ended before it came back healthy",
                      .by = absence.by,
                      .action = absence.action,
                      .out_of_service = std::max(to_millis(now - absence.since), 0ms)}};
}

std::optional<NodeAttempt> expiry_of(const Order& request, const Row& row) {
  if (!request.has_expired_for(row)) return std::nullopt;
  return NodeAttempt{row.node,
                     row.groups,
                     {.reason = request.reason,
                      .began = request.at.wall,
                      .ended = request.at.wall + keep_orders,
                      .outcome = Outcome::expired,
                      .detail = "the node did not see the request in time",
                      .by = request.by,
                      .action = request.action}};
}

std::vector<NodeAttempt> fleet_history(std::vector<NodeAttempt> stored, const Picture& picture,
                                       const Orders& orders, WallTime now) {
  for (const PostedRow& posted : picture.rows) {
    if (auto lost = lost_attempt_of(posted, now)) stored.push_back(std::move(*lost));
    for (const Order& request : orders.of(OrderKind::request)) {
      if (auto expiry = expiry_of(request, posted.row)) stored.push_back(std::move(*expiry));
    }
  }
  // After an upgrade, or under a new id, a node posts its attempts again.
  std::map<std::tuple<std::string, WallTime, Outcome, std::string>, NodeAttempt> unique;
  for (NodeAttempt& each : stored) {
    NodeAttempt& kept =
        unique[{*each.node, each.attempt.began, each.attempt.outcome, each.attempt.action}];
    if (!kept.node || kept.attempt.ended <= each.attempt.ended) kept = std::move(each);
  }
  std::vector<NodeAttempt> all;
  all.reserve(unique.size());
  for (auto& [key, attempt] : unique) all.push_back(std::move(attempt));
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& a, const auto& b) { return a.attempt.ended < b.attempt.ended; });
  return all;
}

}  // namespace nodelock::rollout
