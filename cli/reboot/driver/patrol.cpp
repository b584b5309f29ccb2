#include "cli/reboot/driver/patrol.h"

#include "cli/rollout/orders/notes.h"
#include "cli/rollout/report/table.h"
#include "protocol/base/limits.h"

namespace nodelock::reboot {
namespace {

/// Returns the effect that tells of each, by a name that lasts as long as the trouble does.
std::map<std::string, Effect> troubles_in(const rollout::FleetTable& fleet) {
  std::map<std::string, Effect> troubles;
  const auto add = [&](const std::string& name, const std::string& node, const Verdict& failure) {
    troubles[fingerprint(name)] = {
        .kind = Effect::Kind::run_hook, .stage = Stage::failed, .failure = failure, .node = node};
  };
  for (const rollout::TableLine& line : fleet.lines) {
    if (line.state != NodeState::lost) continue;
    add(format("{} {}", key_of(line.posted), line.posted.row.spell), line.node(),
        failed(Cause::lost, format("{} is lost: {}", line.node(), line.detail)));
  }
  for (const HaltInfo& halt : fleet.halts)
    add(format("{} {}", halt.name, halt.token), halt.node.value_or(halt.owner),
        failed(Cause::halt, rollout::about_halt(halt)));
  return troubles;
}

}  // namespace

void Patrol::make_round(const Plan& plan, const rollout::Identity& identity) {
  const Settings settings = machine_.settings();
  const Stamp now = machine_.now();
  if (!identity.is_known() || now.boot < due_) return;
  due_ = now.boot + settings.period * 9 / 10;
  const Stop never = [] { return false; };
  Observations seen;
  machine_.look({.kind = Effect::Kind::list_hooks, .stage = Stage::failed}, plan.memory.state, seen,
                never);
  const std::vector<std::string>& hooks = seen.hooks[Stage::failed].paths;
  if (hooks.empty()) return;

  const auto agent = machine_.connect(true);
  const Acquire turn{.name = settings.lock + ":patrol",
                     .owner = identity.handle,
                     .ttl = std::clamp<Millis>(settings.period, limits::fleet_min_ttl, 1h),
                     .reason = "looks for lost nodes"};
  if (error_of(agent->call(turn))) return;
  agent->call(
      Release{.name = turn.name, .which = {.owner = turn.owner}, .after = *turn.ttl * 4 / 5});
  const Picture picture = agent->converse(rollout::RowSurvey(settings.lock, now.boot)).picture();
  const Orders orders = agent->converse(rollout::OrderSurvey({}, now.boot)).orders();
  const Result told =
      agent->call(ReadNotes{.topic = rollout::history_topic, .id = rollout::told_id});
  if (picture.error || orders.error || error_of(told)) return;

  auto troubles = troubles_in({picture, orders, {.all = true}, now.wall});
  for (const Note& note : std::get<NotePage>(told).notes) {
    if (troubles.erase(note.part) == 0)
      agent->call(Unpost{rollout::history_topic, rollout::told_id, note.part});
  }
  for (const auto& [name, effect] : troubles) {
    // The hooks may outlast the turn, and the next node must not tell of the same trouble.
    if (error_of(agent->call(
            Post{rollout::history_topic, rollout::told_id, name, "{}", rollout::keep_history})))
      return;
    machine_.tell(effect.failure->text);
    for (const std::string& path : hooks) {
      Plan telling{.effect = effect};
      telling.effect.subject = path;
      machine_.run(telling, never);
    }
  }
}

}  // namespace nodelock::reboot
