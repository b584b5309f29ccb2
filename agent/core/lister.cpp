#include "agent/core/lister.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::core {

// A cursor is "TOKEN NAME": the first item of the next page. A halt counts as token 0.
Lister::Lister(const List& request)
    : prefix_(request.prefix),
      first_name_(request.prefix),
      items_left_(
          std::min<std::size_t>(request.limit.value_or(limits::page_items), limits::page_items)),
      locks_left_(limits::page_items) {
  const std::string_view cursor = request.cursor.text;
  const std::size_t space = cursor.find(' ');
  if (space != std::string_view::npos && cursor.substr(space + 1) >= first_name_) {
    first_name_ = cursor.substr(space + 1);
    first_token_ = parse_number(cursor.substr(0, space)).value_or(0);
  }
}

bool Lister::has_room(const std::string& name, Token token) {
  if (items_left_ > 0 && locks_left_ > 0 && bytes_ < limits::page_bytes) return true;
  stop_before(name, token);
  return false;
}

void Lister::stop_before(const std::string& name, Token token) {
  page_.cursor.text = format("{} {}", token, name);
}

bool Lister::add(const View& view, std::size_t waiting) {
  constexpr std::size_t fixed_bytes = 160;
  const Token from = view.name == first_name_ ? first_token_ : 0;
  if (!has_room(view.name, from)) return false;
  if (view.lock.halt && from == 0) {
    page_.halted.push_back(view.info(*view.lock.halt));
    bytes_ += fixed_bytes + view.name.size() + view.lock.halt->owner.size();
    --items_left_;
  }
  for (auto next = view.lock.holds.from(from); next != view.lock.holds.end(); ++next) {
    const Hold& hold = *next;
    if (!has_room(view.name, hold.token)) return false;
    page_.holds.push_back(view.info(hold));
    page_.holds.back().waiting = waiting;
    bytes_ += fixed_bytes + view.name.size() + hold.terms.owner.size() + hold.terms.reason.size();
    --items_left_;
  }
  --locks_left_;  // even for one that shows nothing, so that a page takes a bounded time
  return true;
}

}  // namespace nodelock::core
