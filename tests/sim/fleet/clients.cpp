// The clients. Each asks one question at a time: it takes a lock, renews it, and lets it go.
#include "protocol/base/failure.h"
#include "tests/sim/fleet/simulation.h"

namespace nodelock::sim {

Request FleetSimulation::about_own_hold(Client& client) {
  const HoldInfo hold = *client.hold;
  const Selector which{.token = hold.token, .on_behalf_of = client.guest};
  if (!calm_ && dice_.one_in(2)) return Renew{hold.name, which};
  client.hold.reset();
  Release release{hold.name, which};
  if (client.admin && mishap(8)) {
    record("halting release");
    release.halt = true;
  } else if (mishap(8)) {
    record("delayed release");
    release.after = dice_.between(1ms, 8s);
  }
  return release;
}

Request FleetSimulation::about_note(const Client& client) {
  if (dice_.one_in(2)) return ReadNotes{"orders"};
  if (dice_.one_in(2)) return Unpost{"orders", dice_.one_in(2) ? *client.note : ""};
  // A post for less time leaves the note as it is, as a shorter pause does.
  return Post{.topic = "orders",
              .id = client.note,
              .text = "pause",
              .ttl = dice_.one_in(2) ? 24h : 48h,
              .unless_longer = true};
}

Request FleetSimulation::next_request(Client& client) {
  if (client.note) return about_note(client);
  if (const auto resume = std::exchange(client.halt, std::nullopt);
      resume && client.admin && !mishap(2))
    return *resume;
  if (client.hold && mishap(10)) {
    record("hold left to expire");
    client.hold.reset();
  }
  if (client.hold) return about_own_hold(client);
  if (const auto again = std::exchange(client.unanswered, std::nullopt); again && dice_.one_in(2)) {
    record("retry under one owner");
    return *again;
  }

  const std::string name = dice_.one_in(4) ? "b" : "a";
  if (mishap(5)) return Status{name};
  if (mishap(20)) return Wait{name, dice_.between(0s, 20s)};
  if (mishap(30)) return List{};
  if (client.admin && last_granted_.contains(name) && mishap(20)) {
    record("forced release");
    return Release{.name = name, .which = {.token = last_granted_[name]}, .force = true};
  }
  Acquire acquire{.name = name,
                  .owner = format("client-{}", last_ticket_),
                  .ttl = fleet_ttl,
                  .wait = wait_forever,
                  .on_behalf_of = client.guest};
  // The nodes that may be clones run the same script.
  if (client.node >= 3 && client.admin && &client < &clients_[5] && mishap(2))
    acquire.owner = shared_owner;
  if (mishap(2)) acquire.wait = dice_.one_in(2) ? 0ms : dice_.between(0s, 15s);
  if (dice_.one_in(3)) acquire.mode = Mode::shared;
  if (!acquire.mode && name == "b") acquire.slots = 2;
  return acquire;
}

void FleetSimulation::move(Client& client) {
  // An admin gives orders from any node, and a FleetLock client reaches any server.
  if (client.note || client.guest) client.node = dice_.below(std::ssize(agents_));
  const Question question{++last_ticket_, client.node, next_request(client), now_};
  const std::string* name = lock_name(question.request);
  client.question = question;
  record(std::visit([](const auto& r) { return r.method; }, question.request),
         format("#{} on node {}: {}", question.ticket, client.node,
                name != nullptr ? *name : client.note.value_or("")));
  client.note ? note_checker_.asked(question) : checker_.asked(question);

  const core::Caller caller{.party = {.uid = client.admin ? 0U : 1000U}, .admin = client.admin};
  at_agent(client.node, agents_[client.node].life, [=, this](Agent& agent, BootTime now) {
    if (asker_of(question.ticket) != nullptr)
      agent.fleet->submit(question.ticket, caller, question.request, now);
  });
  if (!std::holds_alternative<Acquire>(question.request) || !mishap(6)) return;
  after(dice_.between(0ms, dice_.one_in(2) ? 20ms : 10s), [this, &client, question, lock = *name] {
    if (asker_of(question.ticket) == nullptr) return;
    record("disconnect", format("#{}", question.ticket));
    checker_.withdrawn(question, now_);
    give_up(client);
    at_agent(client.node, agents_[client.node].life, [=](Agent& agent, BootTime now) {
      agent.fleet->withdraw(question.ticket, lock, now);
    });
  });
}

FleetSimulation::Client* FleetSimulation::asker_of(core::Ticket ticket) {
  for (Client& client : clients_) {
    if (client.question && client.question->ticket == ticket) return &client;
  }
  return nullptr;
}

void FleetSimulation::give_up(Client& client) {
  const Question question = *std::exchange(client.question, std::nullopt);
  if (const auto* acquire = std::get_if<Acquire>(&question.request)) client.unanswered = *acquire;
  if (!client.note) checker_.abandoned(question, now_);
  after(dice_.between(1ms, 3s), [this, &client] { move(client); });
}

void FleetSimulation::on_answer(core::Ticket ticket, const Result& result) {
  Client* client = asker_of(ticket);
  if (client == nullptr) return;
  const Question question = *std::exchange(client->question, std::nullopt);
  const auto* hold = std::get_if<HoldInfo>(&result);
  const auto* error = std::get_if<Error>(&result);
  record(error != nullptr ? format("error {}", name_of(error->code)) : "success",
         format("#{} {}", ticket,
                error != nullptr  ? error->message
                : hold != nullptr ? std::to_string(hold->token)
                                  : ""));
  client->note ? note_checker_.answered(*client->note, question, result)
               : checker_.answered(question, result, moment());

  const auto* acquire = std::get_if<Acquire>(&question.request);
  if (hold != nullptr && acquire != nullptr) {
    client->hold = *hold;
    last_granted_[hold->name] = hold->token;
    ++client->grants;
  }
  if (error != nullptr && acquire != nullptr && outcome_unknown(error->code))
    client->unanswered = *acquire;
  if (error != nullptr && error->code == Code::halted)
    client->halt = Resume{*error->name, error->token};
  const bool dawdles = client->hold && mishap(5);
  const Millis longest_pause = dawdles ? 20s : dice_.one_in(2) && error == nullptr ? 20ms : 1s;
  after(dice_.between(1ms, longest_pause), [this, client] { move(*client); });
}

}  // namespace nodelock::sim
