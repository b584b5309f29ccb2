#include "agent/server/server.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::agent {
namespace {

constexpr int gatherings_per_turn = 3;
/// Past this many undecided requests, a connection gets one at a time, so no flood builds a
/// backlog.
constexpr std::size_t backlog = 1024;
// The work of one turn: a visit to a client counts 1, and so does each request that it takes.
constexpr std::size_t admins_budget = 2048;
constexpr std::size_t users_budget = 256;

bool may_wait(const Request& request) {
  const Millis* wait = wait_of(request);
  return wait != nullptr && *wait != 0ms;
}

}  // namespace

Server::Server(Loop& loop, Backend& backend, ServerLimits limits)
    : loop_(loop),
      backend_(backend),
      limits_(limits),
      last_ticket_(random_number() >> 2U),  // so that no two agents of a fleet share a ticket
      alarm_(loop, [] {}),
      accept_again_(loop, [this] { acceptor_->watch(UV_READABLE); }) {}

void Server::turn() {
  const auto wake_at = backend_.wake_at();
  const bool busy = !ready_.empty() || (wake_at && *wake_at <= boot_now());
  if (!busy) alarm_.set(wake_at);
  loop_.run_once(!busy);

  admins_work_ = users_work_ = 0;
  // While several requests were being read, more have probably come. Let them share the sync.
  for (int round = 1; gather() > 1 && round < gatherings_per_turn && users_work_ < users_budget;
       ++round)
    loop_.run_once(false);
  backend_.turn(*this);
  for (Client* client : touched_) flush(*client);
  touched_.clear();
  if (buffered_ > limits_.buffered_bytes) shed_largest();
}

void Server::line_up(Client& client) {
  if (!std::exchange(client.in_line, true)) ready_.push(client.caller, &client);
}

void Server::touch(Client& client) {
  if (!std::exchange(client.to_flush, true)) touched_.push_back(&client);
}

/// Visits the clients in turn, as far as the budgets go. Returns how many requests they had.
std::size_t Server::gather() {
  const Ticket before = last_ticket_;
  for (const bool admin : {true, false}) {
    std::size_t& work = admin ? admins_work_ : users_work_;
    while (const auto client =
               work < (admin ? admins_budget : users_budget) ? ready_.pop(admin) : std::nullopt) {
      work += visit(**client);
    }
  }
  return last_ticket_ - before;
}

/// Returns the work that it took.
std::size_t Server::visit(Client& client) {
  Peer& peer = *client.peer;
  client.in_line = false;
  std::size_t work = 1 + peer.attend() / limits::kib;
  if (peer.gone()) return work + close(client);
  touch(client);
  if (client.watch) work += send_events(client);
  for (; can_take_request(client); ++work) {
    auto call = peer.next_call();
    if (!call) break;
    if (!call->is_notification) submit(client, std::move(*call));
  }
  return work;
}

bool Server::can_take_request(const Client& client) const {
  const std::size_t window = pending_.size() - parked_ < backlog ? backend_.window() : 1;
  return client.undecided < window && client.peer->unsent() < limits::unsent_pause_bytes;
}

void Server::submit(Client& client, Call&& call) {
  Pending& pending = pending_[++last_ticket_];
  pending.client = &client;
  pending.id = call.id;
  if (const auto* request = std::get_if<Request>(&call.body)) {
    if (may_wait(*request) && client.waiting >= limits::waiters_per_connection) {
      call.body = Error{.code = Code::limit,
                        .message = format("a connection may have {} waiting requests",
                                          limits::waiters_per_connection)};
    } else {
      if (const std::string* name = lock_name(*request)) pending.name = *name;
      if (const auto* watch = std::get_if<Watch>(request))
        pending.watch = std::make_unique<Watch>(*watch);
      // While a scan is undecided, no later request of its connection is submitted.
      if (scope_of(*request) == Scope::scan) pending.weight = backend_.window();
      pending.may_wait = may_wait(*request);
    }
  }
  client.open.insert(client.open.end(), last_ticket_);
  client.undecided += pending.weight;
  client.waiting += pending.may_wait ? 1 : 0;
  backend_.submit({last_ticket_, client.caller, std::move(call.body), client.number});
}

void Server::parked(Ticket ticket) {
  const auto found = pending_.find(ticket);
  if (found == pending_.end()) return;
  Pending& pending = found->second;
  ++parked_;
  pending.client->undecided -= std::exchange(pending.weight, 0);
  touch(*pending.client);
}

void Server::answer(Ticket ticket, Result& result) {
  auto found = pending_.extract(ticket);
  if (found.empty()) return;
  Pending& pending = found.mapped();
  Client& client = *pending.client;
  client.open.erase(ticket);
  client.undecided -= pending.weight;
  parked_ -= pending.weight == 0 ? 1 : 0;
  client.waiting -= pending.may_wait ? 1 : 0;

  std::optional<Grant> grant;
  if (const auto* hold = std::get_if<HoldInfo>(&result); hold != nullptr && hold->created == true) {
    grant = Grant{.ticket = ticket, .name = std::move(pending.name), .waited = pending.weight == 0};
  }
  if (auto* stats = std::get_if<Stats>(&result)) stats->connections = std::ssize(clients_);
  if (pending.watch && !std::holds_alternative<Error>(result)) begin_watch(client, *pending.watch);
  client.peer->send_reply(pending.id, result, std::move(grant));
  touch(client);
}

void Server::flush(Client& client) {
  Peer& peer = *client.peer;
  client.to_flush = false;
  peer.flush(!peer.has_input());
  buffered_ += peer.buffered() - std::exchange(client.counted_bytes, peer.buffered());
  if (peer.input_ended() && client.open.empty() && peer.unsent() == 0 && !client.watch)
    peer.mark_gone();
  if (peer.gone() || (peer.has_input() && can_take_request(client)) || is_behind(client))
    line_up(client);
}

}  // namespace nodelock::agent
