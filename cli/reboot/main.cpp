// nodelock-reboot
#include "cli/common/output.h"
#include "cli/reboot/coordinator.h"
#include "cli/reboot/report.h"
#include "protocol/program/options.h"

namespace nodelock::reboot {
namespace {

int show_window(const Settings& settings) {
  const Calendar& calendar = settings.calendar;
  const WallTime at = settings.at.value_or(wall_now());
  const auto length_from = [&](WallTime start) {
    return format_duration(calendar.next_change(start).value_or(start) - start);
  };
  const bool open = calendar.is_open(at);
  std::string text = !calendar.next_change(at) ? "inside a window, which never closes"
                     : open ? format("inside a window, for another {}", length_from(at))
                            : "outside a window";
  text += calendar.frozen_until(at) ? "; a freeze is on\n" : "\n";
  auto opening = calendar.next_opening(at);
  for (std::int64_t i = 0; opening && i < settings.next;
       ++i, opening = calendar.next_opening(*opening)) {
    text += format("{}  opens for {}{}\n", calendar.show(*opening), length_from(*opening),
                   calendar.frozen_until(*opening) ? ", in a freeze" : "");
  }
  cli::print(text);
  return open ? 0 : exit_code(Code::busy);
}

void give_order(const Settings& settings) {
  const StateDir folder(settings.state_dir);
  if (settings.command == "request") {
    folder.save(RebootRequest{Stamp::now(), settings.reason, settings.now});
    cli::print("a reboot is requested\n");
  } else if (settings.command == "cancel") {
    cli::print(folder.remove(StateDir::request_file) ? "the request is cancelled\n"
                                                     : "there was no request\n");
  } else if (settings.command == "pause") {
    folder.save(Pause{Stamp::now(), settings.pause, settings.reason});
    cli::print(format("reboots are paused until {}\n",
                      settings.calendar.show(wall_now() + settings.pause)));
  } else if (settings.command == "unpause") {
    cli::print(folder.remove(StateDir::pause_file) ? "the pause is over\n"
                                                   : "there was no pause\n");
  } else {
    throw Failure(Code::invalid,
                  format("unknown command '{}'; see 'nodelock-reboot --help'", settings.command));
  }
  const auto attempt = settings.command == "cancel" || settings.command == "pause"
                           ? folder.state().attempt
                           : std::nullopt;
  if (attempt && attempt->phase == Phase::rebooting && attempt->at.in_this_boot()) {
    cli::print(
        "the reboot command has already been run in this boot, and this does not undo that\n");
  }
}

int run(const Settings& settings) {
  if (settings.command == "window") return show_window(settings);
  if (settings.command == "status" || settings.dry_run) return report(settings);
  if (!settings.command.empty()) {
    give_order(settings);
    return 0;
  }
  Coordinator coordinator(settings);
  if (settings.once) return coordinator.once();
  coordinator.serve();
  return 0;
}

}  // namespace
}  // namespace nodelock::reboot

int main(int argc, char** argv) {
  using namespace nodelock;
  plug_standard_descriptors();
  cli::take_over_signals();
  return exit_code_of([&] { return reboot::run(reboot::Settings({argv + 1, argv + argc})); });
}
