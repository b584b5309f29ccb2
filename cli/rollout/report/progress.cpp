#include "cli/rollout/report/progress.h"

#include "cli/rollout/slots/precedence.h"

namespace nodelock::rollout {
namespace {

std::string name_to_follow(const PostedRow& posted) {
  return posted.row.abilities ? posted.row.abilities->handle : key_of(posted) + *posted.row.node;
}

}  // namespace

Progress::Progress(Order request, const std::vector<PostedRow>& rows, BootTime noticed_at)
    : request_(std::move(request)), noticed_at_(noticed_at) {
  for (const PostedRow& posted : rows) {
    if (request_->is_for(posted.row)) followed_[name_to_follow(posted)].node = *posted.row.node;
  }
}

std::vector<Progress::Change> Progress::update(const Orders& orders, const Picture& picture,
                                               WallTime wall, BootTime now) {
  is_early_ = now < noticed_at_;
  present_.clear();
  pending_.clear();
  const FleetTable table(picture, scope_, wall);
  for (const TableLine& line : table.lines) {
    if (!request_ || request_->is_for(line.posted.row)) follow(line, orders, picture);
  }
  std::erase_if(followed_, [&](const auto& entry) {
    if (present_.contains(entry.first)) return false;
    const std::string& node = entry.second.node;
    const bool is_replaced =
        std::any_of(table.lines.begin(), table.lines.end(),
                    [&](const TableLine& line) { return line.node() == node; });
    if (entry.second.is_settled) return true;
    if (is_replaced && request_) {
      cancelled_.push_back(node);
      changes_.push_back(
          {node, "cancelled", {}, "it has a new row, which the request does not name"});
    } else if (!is_replaced) {
      changes_.push_back({node, "forgotten", {}, "it has no row any more"});
    }
    return true;
  });
  if (!request_ && !table.halts.empty()) end_with(Code::halted, about_halt(table.halts.front()));

  if (pending_.empty() && !cancelled_.empty())
    end_with(Code::not_held,
             format("the request was cancelled for {}, or has expired", joined(cancelled_)));
  if (pending_.empty() && !ending_)
    ending_ = {std::nullopt,
               request_ ? "every node has done the work, and is healthy" : "every node is idle"};
  return std::exchange(changes_, {});
}

void Progress::follow(const TableLine& line, const Orders& orders, const Picture& picture) {
  const Row& row = line.posted.row;
  present_.insert(name_to_follow(line.posted));
  Followed& followed = followed_[name_to_follow(line.posted)];
  followed.node = line.node();
  const bool is_well = line.state != NodeState::failed && line.state != NodeState::lost;
  if (followed.is_settled && is_well) return;

  bool is_through =
      line.state == NodeState::idle && what_remains(line.posted, looks_, orders).empty();
  if (request_) {
    const Order* standing = orders.find(OrderKind::request, request_->id);
    is_through = has(row.met, request_->id) && is_well && line.state != NodeState::halted;
    if (has(row.failed, request_->id))
      end_with(Code::failed, format("the action has failed on {}", line.node()));
    if (request_->is_open_for(row) && (standing == nullptr || !standing->is_for(row)) &&
        !row.absence) {
      if (!std::exchange(followed.is_settled, true)) cancelled_.push_back(line.node());
      return show(followed, {line.node(), "cancelled"});
    }
    followed.is_settled = is_through;
    if (is_through) return show(followed, {line.node(), "done"});
  }
  check_for_trouble(line, followed, picture);
  show(followed, {line.node(), std::string(name_of(line.state)), line.cause, line.detail});
  if (!is_through) pending_.push_back(line.node());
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
      is_bad || is_stopped ? format("{} {}", name_of(line.state), episode_of(row)) : "";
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
