#include "agent/local/inbox.h"

namespace nodelock::local {

void Inbox::add(agent::Submission&& submission) {
  const core::Ticket ticket = submission.ticket;
  const auto* request = std::get_if<Request>(&submission.body);
  const bool is_scan = request != nullptr && scope_of(*request) == Scope::scan;
  (is_scan ? scans_ : ready_).push(submission.caller, ticket);
  requests_.try_emplace(ticket, std::move(submission));
}

const Queued* Inbox::find(core::Ticket ticket) const {
  const auto found = requests_.find(ticket);
  return found != requests_.end() ? &found->second : nullptr;
}

void Inbox::begin_turn(const std::function<bool(const std::string&)>& is_settled) {
  for (auto next = held_back_.begin(); next != held_back_.end();) {
    const std::vector<core::Ticket>& line = next->second;
    const Queued* first = find(line.front());
    if (first != nullptr && !is_settled(*lock_name(*first->request()))) {
      ++next;
      continue;
    }
    for (auto ticket = line.rbegin(); ticket != line.rend(); ++ticket) {
      if (const Queued* queued = find(*ticket))
        ready_.push_front(queued->submission.caller, *ticket);
    }
    next = held_back_.erase(next);
  }
  for (const bool admin : {true, false}) {
    while (const auto ticket = scans_.pop(admin)) {
      const Queued* scan = find(*ticket);
      if (scan == nullptr) continue;
      ready_.push(scan->submission.caller, *ticket);
      break;
    }
  }
}

Inbox::Taken Inbox::next(bool admin) {
  while (const auto ticket = ready_.pop(admin)) {
    const auto found = requests_.find(*ticket);
    if (found == requests_.end()) continue;
    const auto line = held_back_.find({found->second.submission.connection, 0});
    if (line == held_back_.end()) return requests_.extract(found);
    line->second.push_back(*ticket);
  }
  return {};
}

const std::string* Inbox::lock_that_delays_an_admin() const {
  for (const auto& [key, line] : held_back_) {
    const Queued* first = find(line.front());
    if (first != nullptr && first->submission.caller.admin) return lock_name(*first->request());
  }
  return nullptr;
}

void Inbox::hold_back(Taken taken) {
  // A `wait` changes nothing, so it has a line of its own.
  const bool is_wait = std::holds_alternative<Wait>(*taken.mapped().request());
  held_back_[{taken.mapped().submission.connection, is_wait ? taken.key() : 0}].push_back(
      taken.key());
  requests_.insert(std::move(taken));
}

}  // namespace nodelock::local
