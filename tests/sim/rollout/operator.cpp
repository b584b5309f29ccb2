#include "tests/sim/rollout/operator.h"

#include "cli/fleetlock/core/slot_request.h"
#include "cli/rollout/report/targets.h"
#include "cli/rollout/slots/precedence.h"

namespace nodelock::sim {

std::optional<Operators::View> Operators::look(Actor& actor) {
  Line line(stage_, actor, node_);
  View view{line.converse(rollout::OrderSurvey("reboot", BootTime{stage_.now()})).orders(),
            line.converse(rollout::RowSurvey("reboot", BootTime{stage_.now()})).picture()};
  return view.orders.error || view.picture.error ? std::nullopt : std::optional(std::move(view));
}

bool Operators::ask(Actor& actor, const Request& request) {
  const Result answer = Line(stage_, actor, node_).call(request);
  return error_in(answer) == nullptr;
}

void Operators::watch() {
  for (;; watcher_.sleep(stage_.dice().between(1ms, 30s))) {
    const Micros asked_at = stage_.now();
    const auto view = look(watcher_);
    if (!view) continue;
    rollout::FleetTable table(view->picture, {.all = true}, stage_.wall());
    table.add_requests(view->orders);
    promises_.saw_table(table, asked_at);
    if (!table.code() && table.lines.size() == servers_.size()) all_idle_at_ = asked_at;
  }
}

void Operators::give_orders() {
  for (;; admin_.sleep(stage_.dice().between(10s, 6min))) {
    const std::int64_t choice = stage_.is_calm() ? 0 : stage_.dice().below(12);
    if (choice == 0) resume();
    if (choice == 1) forget();
    if (choice == 2 || choice == 3) hold();
    if (choice >= 4 && choice < 8) pause();
  }
}

void Operators::pause() {
  const Micros asked_at = stage_.now();
  if (!give(admin_, {.kind = rollout::OrderKind::pause, .length = 3min})) return;
  stage_.record("pause");
  promises_.paused(asked_at + 2min);
  admin_.sleep(stage_.dice().between(1s, 2min));
  promises_.unpausing();
  ask(admin_, Unpost{rollout::orders_topic, "pause"});
}

void Operators::hold() {
  const Micros asked_at = stage_.now();
  if (!ask(admin_, Acquire{.name = "reboot",
                           .owner = format("job-{}", asked_at.count()),
                           .ttl = 2min,
                           .mode = Mode::shared}))
    return;
  stage_.record("shared hold");
  promises_.held_until(asked_at + 90s);
  admin_.sleep(2min);
}

void Operators::resume() {
  const auto view = look(admin_);
  if (!view) return;
  const rollout::FleetTable table(view->picture, {.all = true}, stage_.wall());
  if (table.code() != Code::halted && table.code() != Code::failed) return;
  stage_.record("resume --all");
  promises_.excusing();
  for (const rollout::PostedRow& posted : view->picture.rows) {
    if (is_in_trouble(posted)) give(admin_, excuse_for(posted, 24h));
  }
  for (const HaltInfo& halt : view->picture.halts) ask(admin_, Resume{halt.name, halt.token});
  give(admin_, {.kind = rollout::OrderKind::resume});
}

void Operators::forget() {
  for (Server& server : servers_) {
    if (!server.is_victim || server.is_fleetlock || !server.off_since) continue;
    stage_.record("forget", server.name);
    server.is_excused = true;
    server.has_a_row = false;
    ask(admin_, Unpost{rollout::rows_topic, server.name});
  }
}

void Operators::start_roll_outs() {
  for (;;) {
    starter_.sleep(stage_.dice().between(30s, 10min));
    const auto view = look(starter_);
    if (!view || view->picture.rows.empty()) continue;
    stage_.mishap(2) ? request(*view) : wait(*view);
  }
}

void Operators::request(const View& view) {
  Dice& dice = stage_.dice();
  const rollout::Scope scope = dice.one_in(3)
                                   ? rollout::Scope{.all = true}
                                   : rollout::Scope{.nodes = {dice.among(servers_).name}};
  const std::string action = dice.one_in(2) ? "restart" : "";
  const rollout::Targets targets = targets_of(view.picture.rows, scope, action, std::nullopt);
  const rollout::Order request{.id = std::to_string(++requests_),
                               .boots = targets.boots,
                               .action = action,
                               .now = dice.one_in(2)};
  if (targets.nodes.empty()) return;
  const auto each_order = [&](const std::function<void(Order&)>& change) {
    for (Server& server : servers_) {
      if (has(targets.nodes, server.name)) change(server.requests.back());
    }
  };

  const Micros asked_at = stage_.now();
  for (Server& server : servers_) {
    if (has(targets.nodes, server.name))
      server.requests.push_back({request.id, !action.empty(), asked_at});
  }
  stage_.record("request", format("{} of {}: {}", request.id, joined(targets.nodes), action));
  if (!give(starter_, request)) return;
  each_order([&](Order& order) { order.acknowledged_at = stage_.now(); });
  if (dice.one_in(6)) {
    stage_.record("cancel");
    each_order([](Order& order) { order.may_be_cancelled = true; });
    give(starter_, {.kind = rollout::OrderKind::cancel,
                    .id = request.id,
                    .boots = {{{request.boots->begin()->first, ""}}}});
  }
  follow({request, view.picture.rows, BootTime{asked_at + 25s}}, request.id, asked_at);
}

void Operators::wait(const View& view) {
  const Micros asked_at = stage_.now();
  std::vector<rollout::Look> looks;
  for (const char* group : {"a", "b"}) {
    looks.push_back(next_look(group, view.orders, stage_.wall()));
    if (!give(starter_, order_of(looks.back()))) return;
  }
  follow({{.all = true}, looks, BootTime{asked_at + 25s}}, "", asked_at);
}

void Operators::follow(rollout::Progress progress, const std::string& id, Micros asked_at) {
  for (; !progress.ending() && stage_.now() < asked_at + 20min;
       starter_.sleep(stage_.dice().between(1s, 20s))) {
    if (const auto view = look(starter_))
      progress.update(view->orders, view->picture, stage_.wall(), BootTime{stage_.now()});
    if (progress.ending() && !progress.ending()->code) promises_.told_done(id, asked_at);
  }
}

bool FleetLockNode::ask(bool for_a_slot) {
  using Call = fleetlock::Call;
  const Call call{for_a_slot ? Call::Kind::pre_reboot : Call::Kind::steady_state, server_.name,
                  server_.settings.groups.front()};
  // The last agent is on a machine that never reboots.
  Line line(stage_, actor_,
            stage_.dice().one_in(2) ? agents_ - 1
                                    : stage_.dice().below(static_cast<std::int64_t>(agents_)));
  const auto request = line.converse(
      fleetlock::SlotRequest(server_.settings, call, stage_.wall(), BootTime{stage_.now()}));
  stage_.record(format("FleetLock {}", request.response().status), server_.name);
  return request.response().status == 200;
}

void FleetLockNode::live() {
  Dice& dice = stage_.dice();
  for (;;) {
    while (!ask(false)) actor_.sleep(5s);
    while (!server_.sentinel_since || !ask(true)) actor_.sleep(dice.between(10s, 1min));
    // Zincati may fail to apply the update, and then asks again.
    if (stage_.mishap(4)) {
      actor_.sleep(roll_out_ttl / 4);
      while (!ask(true)) actor_.sleep(dice.between(10s, 1min));
    }
    promises_.work_begins(server_, false);
    actor_.sleep(dice.between(10s, server_.is_victim && stage_.mishap(2) ? 30min : 1min));
    promises_.booted(server_);
    promises_.back_in_service(server_, true);
  }
}

}  // namespace nodelock::sim
