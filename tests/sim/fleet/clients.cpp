// The clients. Each asks one question at a time: it takes a lock, renews it, and lets it go.
#include "tests/sim/fleet/simulation.h"

namespace nodelock::sim {

Request FleetSimulation::next_request(Client& client) {
  if (const auto hold = client.hold) {
    const Selector which{.token = hold->token};
    if (!calm_ && dice_.one_in(2)) return Renew{hold->name, which};
    client.hold.reset();
    if (!mishap(6)) return Release{hold->name, which};
    note("hold left to expire");
  }
  const std::string name = dice_.one_in(4) ? "b" : "a";
  if (mishap(5)) return Status{name};
  if (mishap(20)) return Wait{name, dice_.between(0s, 20s)};
  if (mishap(30)) return List{};

  Acquire acquire{.name = name,
                  .owner = format("client-{}", last_ticket_),
                  .ttl = fleet_ttl,
                  .wait = wait_forever};
  if (mishap(2)) acquire.wait = dice_.one_in(2) ? 0ms : dice_.between(0s, 15s);
  if (dice_.one_in(3)) acquire.mode = Mode::shared;
  if (!acquire.mode && name == "b") acquire.slots = 2;
  return acquire;
}

void FleetSimulation::move(Client& client) {
  const Question question{++last_ticket_, client.node, next_request(client), now_};
  const std::string* name = lock_name(question.request);
  client.question = question;
  note(std::visit([](const auto& r) { return r.method; }, question.request),
       format("#{} on node {}: {}", question.ticket, client.node, name != nullptr ? *name : ""));
  checker_.asked(question);
  at_agent(client.node, agents_[client.node].life, [=, this](fleet::Fleet& fleet, BootTime now) {
    if (asker_of(question.ticket) != nullptr)
      fleet.submit(question.ticket, {.admin = true}, question.request, now);
  });
  if (!std::holds_alternative<Acquire>(question.request) || !mishap(10)) return;
  after(dice_.between(0ms, dice_.one_in(2) ? 20ms : 10s), [this, &client, question, lock = *name] {
    if (asker_of(question.ticket) == nullptr) return;
    note("disconnect", format("#{}", question.ticket));
    give_up(client);
    at_agent(client.node, agents_[client.node].life,
             [=](fleet::Fleet& fleet, BootTime) { fleet.withdraw(question.ticket, lock); });
  });
}

FleetSimulation::Client* FleetSimulation::asker_of(core::Ticket ticket) {
  for (Client& client : clients_) {
    if (client.question && client.question->ticket == ticket) return &client;
  }
  return nullptr;
}

void FleetSimulation::give_up(Client& client) {
  checker_.abandoned(*std::exchange(client.question, std::nullopt), now_);
  after(dice_.between(1ms, 3s), [this, &client] { move(client); });
}

void FleetSimulation::on_answer(core::Ticket ticket, const Result& result) {
  Client* client = asker_of(ticket);
  if (client == nullptr) return;
  const Question question = *std::exchange(client->question, std::nullopt);
  const auto* hold = std::get_if<HoldInfo>(&result);
  const auto* error = std::get_if<Error>(&result);
  note(error != nullptr ? format("error {}", name_of(error->code)) : "success",
       format("#{} {}", ticket,
              error != nullptr  ? error->message
              : hold != nullptr ? std::to_string(hold->token)
                                : ""));
  checker_.answered(question, result, now_);

  if (hold != nullptr && std::holds_alternative<Acquire>(question.request)) {
    client->hold = *hold;
    ++client->grants;
  }
  const bool dawdles = client->hold && mishap(5);
  after(dice_.between(1ms, dawdles           ? 20s
                           : dice_.one_in(2) ? 20ms
                                             : 1s),
        [this, client] { move(*client); });
}

}  // namespace nodelock::sim
