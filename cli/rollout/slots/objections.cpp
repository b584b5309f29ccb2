#include "cli/rollout/slots/objections.h"

#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"

namespace nodelock::rollout {
namespace {

std::string too_close(std::string_view what, const std::string& when, Micros delay) {
  return format("{} at {}, which leaves no time for the reboot-delay of {}", what, when,
                format_duration(delay));
}

}  // namespace

std::optional<Verdict> freeze_objection(const Calendar& calendar, WallTime now, Micros delay) {
  if (const auto end = calendar.frozen_until(now))
    return deferred(Cause::freeze, format("a freeze lasts until {}", calendar.show(*end)));
  const auto start = calendar.next_freeze(now);
  if (!start || *start > now + delay) return std::nullopt;
  return deferred(Cause::freeze, too_close("a freeze begins", calendar.show(*start), delay));
}

std::optional<Verdict> window_objection(const Calendar& calendar, WallTime now, Micros delay) {
  const auto change = calendar.next_change(now);
  if (!calendar.is_open(now)) {
    return deferred(Cause::window, format("outside the window, which opens at {}",
                                          calendar.show(change.value_or(now))));
  }
  if (!change || *change > now + delay) return std::nullopt;
  return deferred(Cause::window, too_close("the window closes", calendar.show(*change), delay));
}

std::optional<Verdict> pause_objection(const Orders& of_fleet, const Addressee& whom) {
  const Order* pause = of_fleet.last(OrderKind::pause, whom);
  if (pause == nullptr) return std::nullopt;
  return deferred(Cause::pause, pause->about_pause());
}

Verdict no_room(const Room& room) {
  const std::string down = room.about_down_nodes();
  Verdict verdict = deferred(
      Cause::slot, down.empty() ? format("other nodes are queueing for {}", room.group) : down);
  if (!room.holders.empty()) {
    const std::string also = down.empty() ? "" : "; " + down;
    verdict = deferred(Cause::slot, describe_holders(room.holders, room.holders.size()) + also,
                       short_holders(room.group, room.holders) + also);
  }
  verdict.needs_person = room.needs_person();
  return verdict;
}

std::string short_holders(std::string_view name, const std::vector<HoldInfo>& holds) {
  constexpr std::size_t most_shown = 3;
  std::string text = format("{} is held by ", name);
  for (std::size_t i = 0; i < std::min(holds.size(), most_shown); ++i)
    text += format("{}{}", i == 0 ? "" : ", ", holds[i].node.value_or(holds[i].owner));
  return holds.size() > most_shown ? text + " and more" : text;
}

}  // namespace nodelock::rollout
