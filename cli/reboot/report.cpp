#include "cli/reboot/report.h"

#include <nlohmann/json.hpp>

#include "cli/common/output.h"
#include "cli/reboot/coordinator.h"
#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

using Json = nlohmann::ordered_json;

struct Verdict {
  std::optional<Code> code;
  std::string text;
};

class Report {
 public:
  explicit Report(const Settings& settings)
      : settings_(settings),
        folder_(settings.state_dir),
        state_(folder_.state()),
        conditions_(settings, folder_, state_, runner_),
        locks_(settings, runner_) {
    // An ordinary user may not be able to run the admin's commands, so is shown their last answer.
    const bool second_hand =
        conditions_.findings.at.in_this_boot() && access(folder_.path().c_str(), W_OK) != 0;
    if (!second_hand) {
      conditions_.ask_sentinel();
      conditions_.ask_blockers();
    }
    need_ = conditions_.need();
    lock_ = locks_.look(false);
    if (settings.fleet) slots_ = locks_.look(true);
  }

  int print() {
    const Verdict verdict = judge();
    const int code = verdict.code ? exit_code(*verdict.code) : 0;
    json_ = {{"exit_code", code},
             {"summary", verdict.text},
             {"needed", need_.has_value()},
             {"phase", state_.attempt ? Json(name_of(state_.attempt->phase)) : Json()}};
    add_conditions();
    add_lock("lock", lock_);
    if (slots_) add_lock("fleet lock", *slots_);
    add_note("last pass", state_.last_pass);
    add_note("last failure", state_.last_failure);
    add_note("last reboot", state_.last_reboot);
    cli::print(settings_.json ? json_.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n'
                              : printable(verdict.text) + '\n' + table_.text());
    return code;
  }

 private:
  std::optional<Verdict> judge_attempt(const Attempt& attempt) {
    if (attempt.phase < Phase::rebooting) return std::nullopt;
    if (attempt.phase == Phase::rebooting && attempt.at.in_this_boot()) {
      if (may_try_again(attempt, folder_, locks_)) return std::nullopt;
      if (const auto failure = reboot_failure(settings_, state_, locks_))
        return Verdict{Code::failed, *failure};
      return Verdict{std::nullopt, "a reboot has been started"};
    }
    if (attempt.phase != Phase::rebooting && state_.failing && state_.last_failure) {
      return Verdict{Code::failed,
                     format("the node has rebooted, but {}", state_.last_failure->text)};
    }
    return Verdict{std::nullopt, "the node has rebooted; the hooks and the health check come next"};
  }

  /// What keeps a pass from the locks. A lock that this user cannot see is shown, but not judged.
  std::optional<Error> lock_obstacle() const {
    std::optional<Error> obstacle = lock_.error;
    if (!obstacle) {
      const auto holds = lock_.get<LockStatus>().holds;
      if (state_.attempt && holds.at(0).owner == state_.attempt->owner) return std::nullopt;
      obstacle = Error{.code = Code::busy, .message = describe_holders(holds, holds.size())};
    }
    const auto passable = [&] {
      return !obstacle || obstacle->code == Code::not_held || obstacle->code == Code::denied;
    };
    if (slots_ && (passable() || slots_->is(Code::halted)))
      obstacle = locks_.slot_obstacle(*slots_);
    return passable() ? std::nullopt : obstacle;
  }

  Verdict judge() {
    if (auto verdict = state_.attempt ? judge_attempt(*state_.attempt) : std::nullopt)
      return *verdict;
    const Findings& findings = conditions_.findings;
    if (!need_ && !findings.sentinel_failure.empty())
      return {Code::failed, findings.sentinel_failure};
    if (!need_) return {std::nullopt, "no reboot is needed"};
    if (const auto objection = conditions_.objection(*need_))
      return {Code::busy, "deferred: " + *objection};
    if (!findings.blocked.empty()) return {Code::busy, "deferred: " + findings.blocked};
    if (const auto obstacle = lock_obstacle())
      return {obstacle->code, "deferred: " + obstacle->message};
    if (state_.failing && state_.last_failure && !settings_.dry_run) {
      return {Code::failed, format("the last attempt failed: {}", state_.last_failure->text)};
    }
    return {std::nullopt, "a reboot is needed and allowed: a pass would reboot now"};
  }

  void add(std::string label, const std::string& text, Json value) {
    table_.add({format("  {}:", label), text});
    std::replace(label.begin(), label.end(), ' ', '_');
    json_[label] = std::move(value);
  }

  std::string when(WallTime at) const {
    const Micros ahead = at - wall_now();
    return format("{} ({}{}{})", settings_.calendar.show(at), ahead > 0s ? "in " : "",
                  format_duration(std::chrono::abs(ahead)), ahead > 0s ? "" : " ago");
  }

  static Json unix_ms(std::optional<WallTime> at) {
    return at ? Json(to_millis(at->time_since_epoch()).count()) : Json();
  }

  void add_conditions() {
    const Calendar& calendar = settings_.calendar;
    const WallTime now = wall_now();
    add("need", need_ ? format("since {}: {}", when(need_->since), need_->reason) : "none",
        need_ ? Json{{"reason", need_->reason},
                     {"since_unix_ms", unix_ms(need_->since)},
                     {"now", need_->urgent}}
              : Json());

    const auto opening = calendar.next_opening(now);
    const bool open = calendar.is_open(now);
    add("window",
        opening ? format("{}; the next opens at {}", open ? "open" : "closed", when(*opening))
                : "always open",
        {{"open", open}, {"next_opening_unix_ms", unix_ms(opening)}});

    const auto thaw = calendar.frozen_until(now);
    add("freeze", thaw ? "until " + when(*thaw) : "none",
        thaw ? Json{{"until_unix_ms", unix_ms(thaw)}} : Json());

    if (const auto pause = folder_.pause()) {
      add("pause",
          format("until {}{}{}", when(now + pause->left()), pause->reason.empty() ? "" : ": ",
                 pause->reason),
          {{"reason", pause->reason}, {"until_unix_ms", unix_ms(now + pause->left())}});
    } else {
      add("pause", "none", {});
    }
    const std::string& blocked = conditions_.findings.blocked;
    add("blocker", blocked.empty() ? "none" : blocked, blocked.empty() ? Json() : Json(blocked));
  }

  void add_lock(const std::string& label, const Reply& status) {
    if (status.error) {
      add(label, status.error->message, Json::parse(cli::json_error(*status.error)));
      return;
    }
    const auto lock = status.get<LockStatus>();
    add(label,
        describe_holders(lock.holds, lock.holds.size()) +
            (lock.waiters.empty() ? "" : format("; {} waiting", lock.waiters.size())),
        Json::from_msgpack(status.body));
  }

  void add_note(const std::string& label, const std::optional<Note>& note) {
    add(label, note ? format("{}: {}", when(note->at.wall), note->text) : "none",
        note ? Json{{"at_unix_ms", unix_ms(note->at.wall)}, {"text", note->text}} : Json());
  }

  const Settings& settings_;
  StateDir folder_;
  State state_;
  Runner runner_;
  Conditions conditions_;
  Locks locks_;
  std::optional<Need> need_;
  Reply lock_;
  std::optional<Reply> slots_;
  cli::Table table_;
  Json json_;
};

}  // namespace

int report(const Settings& settings) { return Report(settings).print(); }

}  // namespace nodelock::reboot
