#include "cli/rollout/report/progress.h"

#include "cli/rollout/slots/precedence.h"

namespace nodelock::rollout {
namespace {

std::string name_to_follow(const PostedRow& posted) {
  return posted.row.abilities ? posted.row.abilities->handle : key_of(posted) + *posted.row.node;
}

/// A service counts as silent after this long.
constexpr Micros patience_with_missing_row = 3min;

}  // namespace

Progress::Progress(Order request, const std::vector<PostedRow>& rows, BootTime noticed_at)
    : request_(std::move(request)), noticed_at_(noticed_at) {
  for (const PostedRow& posted : rows) {
    if (request_->is_for(posted.row)) take_note_of(posted);
  }
}

Progress::Followed& Progress::take_note_of(const PostedRow& posted) {
  Followed& followed = followed_[name_to_follow(posted)];
  followed.node = *posted.row.node;
  followed.key = posted.id.empty() ? "" : key_of(posted);
  followed.is_of_a_node = posted.is_of_a_node;
  followed.missing_since.reset();
  return followed;
}

std::vector<Progress::Change> Progress::update(const Orders& orders, const Picture& picture,
                                               WallTime wall, BootTime now) {
  is_early_ = now < noticed_at_;
  present_.clear();
  pending_.clear();
  awaited_groups_.clear();
  const FleetTable table(picture, orders, scope_, wall);
  for (const TableLine& line : table.lines) {
    if (line.standing != Standing::by_hand && (!request_ || request_->is_for(line.posted.row)))
      follow(line, orders, picture);
  }
  for (auto each = followed_.begin(); each != followed_.end();) {
    const bool is_over =
        !present_.contains(each->first) && passes_over_missing(each->second, orders, now);
    each = is_over ? followed_.erase(each) : std::next(each);
  }
  check_down_nodes(picture, orders, wall, now);

  if (!request_ && !table.halts.empty()) end_with(Code::halted, about_halt(table.halts.front()));
  if (pending_.empty() && !cancelled_.empty())
    end_with(Code::not_held,
             format("the request was cancelled for {}, or has expired", joined(cancelled_)));
  if (pending_.empty() && !ending_) ending_ = {std::nullopt, about_success()};
  return std::exchange(changes_, {});
}

std::string Progress::about_success() const {
  std::vector<std::string> parts{remarks_.begin(), remarks_.end()};
  if (!request_) {
    parts.insert(parts.begin(), parts.empty() ? "every node is idle" : "the wait is over");
  } else if (request_->kind == OrderKind::maintenance) {
    parts.insert(parts.begin(),
                 request_->length > 0ms ? "the maintenance has begun" : "the maintenance is over");
  } else {
    parts.insert(parts.begin(), parts.empty() ? "every node has done the work, and is healthy"
                                              : "the work is done");
  }
  return joined(parts, "; ");
}

void Progress::follow(const TableLine& line, const Orders& orders, const Picture& picture) {
  const Row& row = line.posted.row;
  present_.insert(name_to_follow(line.posted));
  Followed& followed = take_note_of(line.posted);
  const Change change{line.node(), std::string(name_of(line.state)), line.cause, line.detail};
  const bool is_maintenance = request_ && request_->kind == OrderKind::maintenance;
  if ((line.standing == Standing::excused && !is_maintenance) ||
      (line.standing == Standing::maintenance && !request_)) {
    remarks_.insert(format("{} is {}, and was passed over", line.node(),
                           line.standing == Standing::excused ? "excused" : "in maintenance"));
    return show(followed, change);
  }
  if (request_ && settle(line, followed, orders)) return;
  check_for_trouble(line, followed, picture);
  show(followed, change);
  if (!request_ && line.state == NodeState::idle &&
      what_remains(line.posted, looks_, orders).empty())
    return;
  pending_.push_back(line.node());
  if (line.cause != Cause::slot && line.cause != Cause::after) return;
  awaited_groups_.insert(row.groups.begin(), row.groups.end());
  awaited_groups_.insert(row.after.begin(), row.after.end());
}

bool Progress::settle(const TableLine& line, Followed& followed, const Orders& orders) {
  const Row& row = line.posted.row;
  const bool is_bad = line.state == NodeState::failed || line.state == NodeState::lost;
  if (followed.is_settled && !is_bad && line.standing != Standing::down) return true;
  if (has(row.failed, request_->id))
    end_with(Code::failed, format("the action has failed on {}", line.node()));

  const bool begins_maintenance =
      request_->kind == OrderKind::maintenance && request_->length > 0ms;
  const bool is_as_wanted =
      line.standing == (begins_maintenance ? Standing::maintenance : Standing::in_service);
  if (has(row.met, request_->id)) {
    if (!is_as_wanted || is_bad || line.state == NodeState::halted) return false;
    if (row.not_checked && !begins_maintenance)
      remarks_.insert(format("{} is back, but {}", line.node(), about_no_check));
    show(followed, {line.node(), "done"});
    return followed.is_settled = true;
  }

  // A node keeps a request that it has seen, even if the store loses the order.
  const Order* order = orders.find(request_->kind, request_->id);
  const Order* cancel = orders.find(OrderKind::cancel, request_->id);
  const bool stands = (cancel == nullptr || !cancel->is_for(row)) &&
                      (row.keeps(request_->id) || (order != nullptr && order->is_open_for(row)));
  if (stands || row.absence || has(row.failed, request_->id)) return false;
  if (!std::exchange(followed.is_settled, true)) cancelled_.push_back(line.node());
  show(followed, {line.node(), "cancelled"});
  return true;
}

bool Progress::passes_over_missing(Followed& followed, const Orders& orders, BootTime now) {
  const Order* excuse = orders.find(OrderKind::excuse, followed.key);
  if (followed.is_settled || followed.key.empty()) return true;
  if (followed.is_deleted || (excuse != nullptr && excuse->episode == forgotten)) {
    const char* what = followed.is_deleted ? "deleted" : "forgotten";
    remarks_.insert(format("{} is {}, and was passed over", followed.node, what));
    changes_.push_back({followed.node, "forgotten", {}, format("it has been {}", what)});
    return true;
  }
  show(followed, {followed.node, "missing", {}, "it has no row any more"});
  pending_.push_back(followed.node);
  if (!followed.missing_since) followed.missing_since = now;
  if (now >= *followed.missing_since + patience_with_missing_row)
    end_with(Code::failed,
             format("the row of {} is missing, and nobody has forgotten it", followed.node));
  return false;
}

std::vector<std::string> Progress::maybe_deleted() const {
  std::vector<std::string> nodes;
  for (const auto& [name, followed] : followed_) {
    if (followed.missing_since && followed.is_of_a_node) nodes.push_back(followed.node);
  }
  return nodes;
}

void Progress::pass_over_deleted(const std::string& node) {
  for (auto& [name, followed] : followed_)
    followed.is_deleted = followed.is_deleted || followed.node == node;
}

/// A check may be about a whole cluster, and then fails on every member while one is away.
void Progress::check_down_nodes(const Picture& picture, const Orders& orders, WallTime wall,
                                BootTime now) {
  std::set<std::string> held;
  for (const Slot& slot : picture.slots) held.insert(slot.hold.name);
  std::map<std::string, BootTime> earlier = std::exchange(down_alone_since_, {});
  for (const PostedRow& posted : picture.rows) {
    const Row& row = posted.row;
    const auto is_held = [&](const std::string& group) {
      return held.contains(row.lock_of(group));
    };
    const auto is_awaited = [&](const std::string& group) {
      return awaited_groups_.contains(group);
    };
    if (standing_of(posted, orders, wall) != Standing::down ||
        std::ranges::any_of(row.groups, is_held))
      continue;
    const BootTime since = earlier.try_emplace(key_of(posted), now).first->second;
    down_alone_since_[key_of(posted)] = since;

    const bool is_in_the_way =
        present_.contains(name_to_follow(posted)) || std::ranges::any_of(row.groups, is_awaited);
    const bool may_be_cured = is_early_ && request_ && request_->is_open_for(row);
    if (is_in_the_way && !may_be_cured && now >= since + row.health_wait)
      end_with(Code::failed, format("{} is down, and needs a person: {}", *row.node, row.detail));
  }
}

void Progress::check_for_trouble(const TableLine& line, Followed& followed,
                                 const Picture& picture) {
  const Row& row = line.posted.row;
  for (const HaltInfo& halt : picture.halts) {
    const bool is_own =
        std::any_of(row.groups.begin(), row.groups.end(),
                    [&](const std::string& group) { return row.lock_of(group) == halt.name; });
    if (!is_own || !request_) continue;
    return end_with(Code::halted, about_halt(halt));
  }

  const bool is_bad = line.state == NodeState::failed || line.state == NodeState::lost;
  const bool is_stopped = line.state == NodeState::halted || row.needs_person;
  const std::string trouble =
      is_bad || is_stopped ? format("{} {}", name_of(line.state),
                                    row.since.value_or(WallTime{}).time_since_epoch().count())
                           : "";
  if (followed.shown.empty()) followed.first_trouble = trouble;
  // A request may be meant to cure the node, and a `resume` may not have reached it yet.
  const bool may_pass =
      !line.posted.silent && (is_bad ? request_ && request_->is_open_for(row) : true);
  if (trouble.empty() || (is_early_ && may_pass && trouble == followed.first_trouble)) return;
  end_with(
      line.state == NodeState::halted ? Code::halted : Code::failed,
      format("{} is {}, and needs a person: {}", line.node(), name_of(line.state), line.detail));
}

void Progress::show(Followed& followed, Change change) {
  const std::string shown =
      format("{} {}", change.state, change.cause ? name_of(*change.cause) : "");
  if (std::exchange(followed.shown, shown) != shown) changes_.push_back(std::move(change));
}

/// A halt counts before any other ending, as in `status`.
void Progress::end_with(Code code, std::string text) {
  if (!ending_ || (code == Code::halted && ending_->code != code))
    ending_ = {code, std::move(text)};
}

}  // namespace nodelock::rollout
