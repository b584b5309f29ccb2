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
    const rollout::FleetTable table(view->picture, view->orders, {.all = true}, stage_.wall());
    promises_.saw_table(table, asked_at);
    if (!table.code() && table.lines.size() == servers_.size()) all_idle_at_ = asked_at;
  }
}

void Operators::give_orders() {
  for (;; admin_.sleep(stage_.dice().between(10s, 6min))) {
    const std::int64_t choice = stage_.is_calm() ? 0 : stage_.dice().below(12);
    if (choice == 0) resume();
    if (choice == 1 || stage_.is_calm()) excuse(true);
    if (choice == 8 || choice == 9) excuse(false);
    if (choice == 10 || stage_.is_calm()) maintain();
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

bool Operators::give_by_name(Actor& actor, rollout::Order order, const rollout::Row& row) {
  order.id = std::to_string(++requests_);
  order.boots = {{{row.abilities->handle, row.abilities->boot}}};
  return give(actor, order);
}

void Operators::resume() {
  const auto view = look(admin_);
  if (!view) return;
  for (const rollout::Order& order : view->orders.all) {
    if (order.boots && order.kind != rollout::OrderKind::cancel &&
        is_finished(order, view->picture.rows))
      ask(admin_, removal_of(order));
  }
  const rollout::FleetTable table(view->picture, view->orders, {.all = true}, stage_.wall());
  if (table.code() != Code::halted && table.code() != Code::failed) return;
  stage_.record("resume --all");
  for (const HaltInfo& halt : view->picture.halts) ask(admin_, Resume{halt.name, halt.token});
  for (const rollout::PostedRow& posted : view->picture.rows) {
    if (posted.row.state == rollout::NodeState::failed ||
        posted.row.state == rollout::NodeState::halted)
      give_by_name(admin_, {.kind = rollout::OrderKind::resume}, posted.row);
  }
}

/// Excuses or forgets the victims that are down. In the calm, only the rows of old ids are
/// forgotten.
void Operators::excuse(bool for_good) {
  const auto view = look(admin_);
  if (!view) return;
  const auto& rows = view->picture.rows;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Server& server = *std::ranges::find(servers_, *rows[i].row.node, &Server::name);
    const bool is_old = std::ranges::any_of(rows, [&](const rollout::PostedRow& other) {
      return other.row.node == server.name && other.id.size() > rows[i].id.size();
    });
    const bool is_down = server.is_victim && !server.is_fleetlock &&
                         (server.off_since || (!for_good && server.sick_since));
    if (stage_.is_calm() ? !is_old : !is_down || server.may_be_in_maintenance) continue;
    stage_.record(for_good ? "forget" : "excuse", server.name);
    rollout::Order order = excuse_for(rows[i], 10min);
    promises_.excusing(server, for_good && !is_old ? 45min : order.length);
    if (for_good) order.episode = rollout::forgotten;
    if (for_good) server.has_a_row = false;
    if (!give(admin_, order)) return;
    if (for_good) ask(admin_, Unpost{rollout::rows_topic, rows[i].id});
    for (const rollout::Slot& slot : view->picture.slots) {
      if (slot.row == i)
        ask(admin_, Release{.name = slot.hold.name, .which = {.token = slot.hold.token}});
    }
  }
}

/// Begins a maintenance of some victim, or ends one. The calm ends them all.
void Operators::maintain() {
  const auto view = look(admin_);
  if (!view) return;
  for (const rollout::PostedRow& posted : view->picture.rows) {
    Server& server = *std::ranges::find(servers_, *posted.row.node, &Server::name);
    const bool ends = server.may_be_in_maintenance;
    if (!ends &&
        (!server.is_victim || server.is_fleetlock || server.name == "n5" || !stage_.mishap(2)))
      continue;
    if (ends && stage_.is_calm() && !posted.row.absence) continue;
    stage_.record(ends ? "maintenance --end" : "maintenance", server.name);
    const Millis length = ends ? 0ms : stage_.dice().between(5min, 1h);
    server.may_be_in_maintenance = true;
    server.maintenance_until = ends ? 0s : stage_.now() + length;
    give_by_name(admin_, {.kind = rollout::OrderKind::maintenance, .length = length}, posted.row);
  }
}

/// A restore of the store brings back a request that its only node has seen cancelled.
void Operators::restore(const rollout::Order& request) {
  starter_.sleep(20s);
  const auto view = look(starter_);
  if (!view || request.boots->size() > 1) return;
  for (const rollout::PostedRow& posted : view->picture.rows) {
    if (!has(posted.row.cancelled, request.id) || posted.row.absence) continue;
    stage_.record("restored order");
    Server& server = *std::ranges::find(servers_, *posted.row.node, &Server::name);
    server.requests.back().is_spent = true;
    ask(starter_,
        rollout::removal_of(
            {.kind = rollout::OrderKind::cancel, .id = request.id, .boots = request.boots}));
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
  // The spare gets no request, so it must never work for one.
  const rollout::Scope scope = dice.one_in(3)
                                   ? rollout::Scope{.groups = {"a", "b"}}
                                   : rollout::Scope{.nodes = {format("n{}", dice.below(5))}};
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
      server.requests.push_back({.id = request.id,
                                 .is_action = !action.empty(),
                                 .asked_at = asked_at,
                                 .is_urgent = request.now});
  }
  stage_.record("request", format("{} of {}: {}", request.id, joined(targets.nodes), action));
  if (!give(starter_, request)) return;
  each_order([&](Order& order) { order.acknowledged_at = stage_.now(); });
  if (dice.one_in(3)) {
    stage_.record("cancel");
    each_order([](Order& order) { order.may_be_cancelled = true; });
    give(starter_, {.kind = rollout::OrderKind::cancel,
                    .id = request.id,
                    .boots = {{{request.boots->begin()->first, ""}}}});
    restore(request);
  }
  follow({request, view.picture.rows, BootTime{asked_at + 25s}}, request.id, asked_at);
}

void Operators::wait(const View& view) {
  const Micros asked_at = stage_.now();
  std::vector<rollout::Look> looks;
  for (const char* group : {"a", "b", "spare"}) {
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
