#include "agent/local/inbox.h"

namespace nodelock::local {

void Inbox::add(agent::Submission&& submission) {
  const core::Caller caller = submission.caller;
  tickets_.insert(submission.ticket);
  Queued queued{std::move(submission)};
  const bool scans = queued.request() != nullptr && scope_of(*queued.request()) == Scope::scan;
  if (!scans) return ready_.push(caller, std::move(queued));
  const core::Ticket ticket = queued.submission.ticket;
  scan_order_.push(caller, ticket);
  scans_.emplace(ticket, std::move(queued));
}

void Inbox::withdraw(core::Ticket ticket) {
  tickets_.erase(ticket);
  scans_.erase(ticket);
}

void Inbox::begin_turn(const std::function<bool(const std::string&)>& is_settled) {
  for (auto next = held_back_.begin(); next != held_back_.end();) {
    std::vector<Queued>& line = next->second;
    if (tickets_.contains(line.front().submission.ticket) &&
        !is_settled(*lock_name(*line.front().request()))) {
      ++next;
      continue;
    }
    const core::Caller caller = line.front().submission.caller;
    for (auto each = line.rbegin(); each != line.rend(); ++each)
      ready_.push_front(caller, std::move(*each));
    next = held_back_.erase(next);
  }
  for (const bool admin : {true, false}) {
    while (const auto ticket = scan_order_.pop(admin)) {
      auto scan = scans_.extract(*ticket);
      if (scan.empty()) continue;
      const core::Caller caller = scan.mapped().submission.caller;
      ready_.push(caller, std::move(scan.mapped()));
      break;
    }
  }
}

std::optional<Queued> Inbox::next(bool admin) {
  while (auto queued = ready_.pop(admin)) {
    const auto line = held_back_.find(queued->submission.connection);
    if (line != held_back_.end()) {
      line->second.push_back(std::move(*queued));
    } else if (tickets_.erase(queued->submission.ticket) > 0) {
      return queued;
    }
  }
  return std::nullopt;
}

void Inbox::hold_back(Queued queued) {
  tickets_.insert(queued.submission.ticket);
  const std::uint64_t connection = queued.submission.connection;
  held_back_[connection].push_back(std::move(queued));
}

}  // namespace nodelock::local
