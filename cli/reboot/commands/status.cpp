// `status` and `--dry-run`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/json.h"
#include "cli/reboot/inputs/shell_line.h"
#include "cli/reboot/planner/clock.h"
#include "cli/reboot/service/coordinator.h"
#include "cli/reboot/service/hooks.h"
#include "cli/reboot/service/linux_machine.h"
#include "cli/reboot/service/sentinels.h"
#include "cli/rollout/slots/precedence.h"
#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::reboot {
namespace {

/// Builds the text and the JSON side by side.
class Report {
 public:
  Report(const CommandLine& line, const Forecast& forecast, Stamp now)
      : settings_(line.settings),
        forecast_(forecast),
        need_(forecast.plan.need),
        now_(std::move(now)) {
    const Verdict& verdict = forecast.verdict;
    const State& state = forecast.stored;
    json_ = {{"exit_code", exit_code_of(verdict)},
             {"summary", summary()},
             {"needed", need_.has_value()},
             {"phase",
              state.attempts.open ? Document(name_of(state.attempts.open->phase())) : Document()},
             {"cause", word_or_null(verdict.cause)},

             {"output", text_or_null(verdict.output.lines)}};
    add("state",
        format("{}{}", name_of(verdict.state),
               verdict.cause ? format(" ({})", name_of(*verdict.cause)) : ""),
        name_of(verdict.state));
    add_coordinator();
    add_conditions();
    add_locks();
    add_dated("last pass", state.last_pass);
    add_dated("last failure", state.attempts.trouble.last);
    add_dated("last reboot", state.needs.last_reboot);
    if (line.dry_run) add_hooks();
    std::vector<std::string> warnings = line.warnings();
    if (const auto& rows = forecast.seen.answers.rows; rows && forecast.seen.answers.fleet) {
      std::ranges::copy(warnings_about({.groups = settings_.after}, *rows,
                                       *forecast.seen.answers.fleet, now_.wall),
                        std::back_inserter(warnings));
    }
    json_.set("warnings", warnings);
    for (const std::string& warning : warnings) table_.add({"  warning:", warning});
  }

  std::string json() const { return json_.line(); }
  std::string text() const { return printable(summary()) + '\n' + table_.text(); }

 private:
  std::string summary() const {
    return with_whole_line(summary_of(forecast_.verdict), forecast_.verdict.output.command);
  }

  void add(std::string label, const std::string& text, const Document& value) {
    table_.add({format("  {}:", label), text});
    std::replace(label.begin(), label.end(), ' ', '_');
    json_.set(label, value);
  }

  std::string when(WallTime at) const {
    const Micros ahead = at - wall_now();
    return format("{} ({}{}{})", settings_.calendar.show(at), ahead > 0s ? "in " : "",
                  format_duration(std::chrono::abs(ahead)), ahead > 0s ? "" : " ago");
  }

  void add_output(const Transcript& output) {
    for (const auto line : split(output.lines, "\n")) table_.add({"", format("| {}", line)});
  }

  void add_coordinator() {
    const bool runs = forecast_.running != Running::none;
    const auto pid = runs ? forecast_.stored.coordinator->pid : 0;
    add("coordinator", runs ? format("running, with pid {}", pid) : "not running",
        {{"running", runs}, {"pid", runs ? Document(pid) : Document()}});

    json_.set("hook", {});
    if (const auto& hook = forecast_.running_hook) {
      const WallTime since = now_.wall - hook->since.age(now_);
      add("hook", format("{}, since {}", hook->path, when(since)),
          {{"path", hook->path}, {"since_unix_ms", unix_ms(since)}});
    }
  }

  void add_conditions() {
    const Calendar& calendar = settings_.calendar;
    const WallTime now = wall_now();
    add("need", need_ ? format("since {}: {}", when(need_->since), need_->reason) : "none",
        need_ ? Document{{"reason", need_->reason},
                         {"since_unix_ms", unix_ms(need_->since)},
                         {"now", need_->urgent},
                         {"action", text_or_null(need_->work.action)},
                         {"by", text_or_null(need_->by)}}
              : Document());

    add("sentinel", about_sentinel(settings_), about_sentinel(settings_));

    const auto opening = calendar.next_opening(now);
    const auto highest = clock_is_behind(forecast_.stored, forecast_.seen.orders, now_);
    if (highest) {
      add("clock", format("behind {}, which it has shown before", calendar.show(*highest)),
          {{"highest_unix_ms", unix_ms(highest)}});
    }
    const bool open = calendar.is_open(now) && !(highest && calendar.has_windows());
    add("window",
        opening ? format("{}; the next opens at {}", open ? "open" : "closed", when(*opening))
                : "always open",
        {{"open", open}, {"next_opening_unix_ms", unix_ms(opening)}});

    const auto thaw = calendar.frozen_until(now);
    add("freeze", thaw ? "until " + when(*thaw) : "none",
        thaw ? Document{{"until_unix_ms", unix_ms(thaw)}} : Document());

    const Orders& orders = forecast_.seen.orders;
    const Order* pause = orders.last(OrderKind::pause);
    const std::string fault = orders.fault_of(OrderKind::pause);
    if (const Micros left = pause != nullptr ? pause->left(now_) : 0s; left > 0s) {
      add("pause",
          format("until {}{}{}", when(now + left), pause->reason.empty() ? "" : ": ",
                 pause->reason),
          {{"reason", pause->reason}, {"until_unix_ms", unix_ms(now + left)}});
    } else {
      add("pause", fault.empty() ? "none" : fault, {});
    }
    const Blockers blockers = forecast_.seen.answers.blockers.value_or(Blockers{});
    const std::string blocker = blockers.objection.empty()
                                    ? blockers.broken_install
                                    : with_whole_line(blockers.objection, blockers.output.command);
    add("blocker", blocker.empty() ? "none" : blocker, text_or_null(blocker));
    add_output(blockers.output);
  }

  void add_locks() {
    const auto& views = forecast_.seen.answers.locks;
    if (!views) return;
    add_lock("lock", views->at({false, settings_.lock}));
    // `fleet_lock` is that of the first group, which is added last.
    Document groups;
    for (auto group = settings_.groups.rbegin(); group != settings_.groups.rend(); ++group) {
      const LockView& view = views->at({true, settings_.lock_of(group->name)});
      groups.set(group->name, add_lock("fleet lock", view));
    }
    if (settings_.fleet()) json_.set("groups", groups);
  }

  /// Returns the JSON that it has added.
  Document add_lock(const std::string& label, const LockView& view) {
    const LockStatus& lock = view.status;
    const Document json =
        view.error ? cli::document_of(*view.error) : Document::from_msgpack(encode_result(lock));
    std::string text =
        view.error ? view.error->message : describe_holders(lock.holds, lock.hold_count());
    if (!lock.waiters.empty()) text += format("; {} waiting", lock.waiter_count());
    add(label, text, json);
    return json;
  }

  void add_dated(const std::string& label, const std::optional<DatedText>& entry) {
    if (!entry) return add(label, "none", {});
    const std::string text = with_whole_line(entry->text, entry->output.command);
    add(label, format("{}: {}", when(entry->at.wall), text),
        {{"at_unix_ms", unix_ms(entry->at.wall)},
         {"text", text},
         {"output", text_or_null(entry->output.lines)}});
    add_output(entry->output);
  }

  void add_hooks() {
    Document hooks;
    Document skipped = Document::array();
    for (const std::string_view name : names_of(Stage{})) {
      const HookFolder folder = find_hooks(settings_.hooks_dir, *named<Stage>(name));
      const std::string label = format("  {}.d:", name);
      hooks.set(name, folder.paths);
      for (const std::string& mistake : folder.mistakes) table_.add({label, mistake});
      for (const std::string& path : folder.paths)
        table_.add({label, format("would run {}", path)});
      for (const std::string& path : folder.leftovers) {
        table_.add({label, format("would skip {}: {}", path, about_leftover)});
        skipped.push_back({{"path", path}, {"reason", about_leftover}});
      }
    }
    json_.set("skipped", skipped);
    json_.set("hooks", hooks);
  }

  const Settings& settings_;
  const Forecast& forecast_;
  const std::optional<Need>& need_;
  Stamp now_;
  cli::Table table_;
  Document json_;
};

}  // namespace

int show_status(const CommandLine& line) {
  LinuxMachine machine(line);
  machine.follow_coordinator();
  if (!machine.config().fault().empty()) log(Priority::error, machine.config().fault());
  const Forecast forecast =
      machine.forecast(line.dry_run ? Forecast::Question::dry_run : Forecast::Question::status);
  const Report report(machine.config().line(), forecast, machine.now());
  cli::print(line.json ? report.json() : report.text());
  return exit_code_of(forecast.verdict);
}

}  // namespace nodelock::reboot
