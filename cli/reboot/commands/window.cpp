#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/json.h"
#include "cli/reboot/service/linux_machine.h"
#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

int show_window(const CommandLine& line) {
  LinuxMachine machine(line);
  machine.follow_coordinator();
  if (!machine.config().fault().empty()) throw Failure(Code::config, machine.config().fault());
  const Calendar& calendar = machine.settings().calendar;
  const WallTime at = line.at.value_or(wall_now());
  const bool behind = !line.at && machine.order_stamp().clock_behind;
  const bool open = calendar.is_open(at) && !(behind && calendar.has_windows());
  const auto closes = calendar.next_change(at);
  const bool frozen = calendar.frozen_until(at) || (behind && calendar.has_freezes());

  std::string text = !open ? "outside a window"
                     : closes
                         ? format("inside a window, for another {}", format_duration(*closes - at))
                         : "inside a window, which never closes";
  if (behind) text += "; the clock is behind a time that it has shown before";
  text += frozen ? "; a freeze is on\n" : "\n";
  Document json{
      {"open", open}, {"closes_unix_ms", open ? unix_ms(closes) : Document()}, {"frozen", frozen}};
  Document openings = Document::array();

  auto opening = calendar.next_opening(at);
  for (std::int64_t i = 0; opening && i < line.next;
       ++i, opening = calendar.next_opening(*opening)) {
    const WallTime end = calendar.next_change(*opening).value_or(*opening);
    const bool in_freeze = calendar.frozen_until(*opening).has_value();
    text += format("{}  opens for {}{}\n", calendar.show(*opening), format_duration(end - *opening),
                   in_freeze ? ", in a freeze" : "");
    openings.push_back({{"opens_unix_ms", unix_ms(opening)},
                        {"closes_unix_ms", unix_ms(end)},
                        {"frozen", in_freeze}});
  }
  json.set("openings", openings);
  cli::print(line.json ? json.line() : text);
  return open ? 0 : exit_code(Code::busy);
}

}  // namespace nodelock::reboot
