#include "agent/server/server.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::agent {
namespace {

constexpr int accepts_per_turn = 64;
constexpr int gatherings_per_turn = 3;
/// Past this many undecided requests, a connection gets one at a time, so no flood builds a
/// backlog.
constexpr std::size_t backlog = 1024;

bool may_wait(const Request& request) {
  const Millis* wait = wait_of(request);
  return wait != nullptr && *wait != 0ms;
}

}  // namespace

Server::Server(Loop& loop, int listener, Backend& backend, std::size_t max_connections)
    : loop_(loop),
      listener_(listener),
      backend_(backend),
      max_connections_(max_connections),
      last_ticket_(random_number() >> 2U),  // so that no two agents of a fleet share a ticket
      acceptor_(loop, listener, UV_READABLE, [this](int) { accept_clients(); }),
      alarm_(loop, [] {}),
      accept_again_(loop, [this] { acceptor_.watch(UV_READABLE); }) {}

void Server::turn() {
  const auto wake_at = backend_.wake_at();
  const bool busy = !active_.empty() || (wake_at && *wake_at <= boot_now());
  if (!busy) alarm_.set(wake_at);
  loop_.run_once(!busy);

  // While several requests were being read, more have probably come. Let them share the sync.
  for (int round = 1; gather() > 1 && round < gatherings_per_turn; ++round) loop_.run_once(false);
  backend_.turn(*this);
  std::erase_if(active_, [this](Client* client) { return !finish_turn(*client); });
  if (buffered_ > limits::buffered_bytes) shed_largest();
}

/// Submits the requests that have been read. Returns how many.
std::size_t Server::gather() {
  const Ticket before = last_ticket_;
  close_gone();
  for (Client* client : active_) take_requests(*client);
  return last_ticket_ - before;
}

void Server::accept_clients() {
  for (int i = 0; i < accepts_per_turn; ++i) {
    Fd socket(accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      if (errno == EAGAIN) return;
      acceptor_.watch(0);  // out of descriptors or memory: pause instead of spinning
      accept_again_.set(boot_now() + 100ms);
      return;
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) continue;
    static const uid_t own_uid = geteuid();
    const bool admin = peer.uid == 0 || peer.uid == own_uid;

    if (clients_.size() >= limits::share(max_connections_, admin)) {
      std::string refusal;
      encode_reply(refusal, std::nullopt,
                   Error{.code = Code::limit,
                         .message = format(
                             "the agent has {} connections, the limit{} (max-connections is {})",
                             clients_.size(), admin ? "" : " for callers who are not admins",
                             max_connections_)});
      send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
      continue;
    }
    Client& client = clients_.emplace_back();
    client.self = std::prev(clients_.end());
    client.caller = {.party = {.uid = peer.uid}, .admin = admin, .pid = peer.pid};
    client.peer.emplace(loop_, std::move(socket), [this, &client] { activate(client); });
  }
}

void Server::activate(Client& client) {
  if (!std::exchange(client.active, true)) active_.push_back(&client);
}

bool Server::can_take_request(const Client& client) const {
  const std::size_t window = pending_.size() - parked_ < backlog ? backend_.window() : 1;
  return client.undecided < window && client.peer->unsent() < limits::unsent_pause_bytes;
}

void Server::take_requests(Client& client) {
  while (can_take_request(client)) {
    auto call = client.peer->next_call();
    if (!call) return;
    submit(client, std::move(*call));
  }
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
      if (const auto* watch = std::get_if<Watch>(request)) pending.watch = *watch;
      // Nothing of its connection is submitted behind a scan.
      if (scope_of(*request) == Scope::scan) pending.weight = backend_.window();
      pending.may_wait = may_wait(*request);
    }
  }
  ++client.open;
  client.undecided += pending.weight;
  client.waiting += pending.may_wait ? 1 : 0;
  backend_.submit({last_ticket_, client.caller, std::move(call.body)});
}

void Server::parked(Ticket ticket) {
  const auto found = pending_.find(ticket);
  if (found == pending_.end()) return;
  Pending& pending = found->second;
  ++parked_;
  pending.client->undecided -= std::exchange(pending.weight, 0);
  activate(*pending.client);
}

void Server::answer(Ticket ticket, Result& result) {
  auto found = pending_.extract(ticket);
  if (found.empty()) return;
  Pending& pending = found.mapped();
  Client& client = *pending.client;
  --client.open;
  client.undecided -= pending.weight;
  parked_ -= pending.weight == 0 ? 1 : 0;
  client.waiting -= pending.may_wait ? 1 : 0;

  std::optional<Grant> grant;
  if (const auto* hold = std::get_if<HoldInfo>(&result); hold != nullptr && hold->created == true) {
    grant = Grant{.ticket = ticket, .name = std::move(pending.name), .waited = pending.weight == 0};
  }
  if (auto* stats = std::get_if<Stats>(&result)) stats->connections = std::ssize(clients_);
  if (pending.watch && !std::holds_alternative<Error>(result)) {
    // A second watch on one connection widens it to every lock.
    client.watch =
        client.watch && client.watch->name != pending.watch->name ? Watch{} : pending.watch;
    watchers_.insert(&client);
  }
  client.peer->send_reply(pending.id, result, std::move(grant));
  activate(client);
}

void Server::publish(const Event& event) {
  std::string bytes;
  std::erase_if(watchers_, [&](Client* client) {
    if (client->watch->name && client->watch->name != event.name) return false;
    activate(*client);
    Peer& peer = *client->peer;
    // One turn can have many events, so the budget cannot wait for its end.
    const std::size_t most =
        std::min(limits::unsent_event_bytes, limits::buffered_bytes / 2 / watchers_.size());
    if (peer.unsent() >= most) peer.flush(false);
    if (peer.unsent() < most) {
      if (bytes.empty()) encode_event(bytes, event);
      peer.send_encoded(bytes);
      return false;
    }
    peer.send_reply(
        std::nullopt,
        Error{.code = Code::limit,
              .message = format("the watch was cut off before event {}: it was read too slowly",
                                event.seq)});
    peer.end_input();
    client->watch.reset();
    return true;
  });
}

/// Returns whether the client stays active.
bool Server::finish_turn(Client& client) {
  Peer& peer = *client.peer;
  peer.flush(!peer.has_input());
  buffered_ += peer.buffered() - std::exchange(client.counted_bytes, peer.buffered());
  if (peer.input_ended() && client.open == 0 && peer.unsent() == 0 && !client.watch)
    peer.mark_gone();
  client.active = peer.gone() || (peer.has_input() && can_take_request(client));
  return client.active;
}

void Server::close_gone() {
  const auto is_gone = [](const Client* client) { return client->peer->gone(); };
  if (std::any_of(active_.begin(), active_.end(),
                  [&](Client* c) { return is_gone(c) && c->open > 0; })) {
    std::erase_if(pending_, [&](const auto& entry) {
      if (!is_gone(entry.second.client)) return false;
      backend_.withdraw(entry.first, entry.second.name);
      parked_ -= entry.second.weight == 0 ? 1 : 0;
      return true;
    });
  }
  std::erase_if(active_, [&](Client* client) {
    if (!is_gone(client)) return false;
    for (const Grant& grant : client->peer->undelivered())
      backend_.withdraw(grant.ticket, grant.name);
    buffered_ -= client->counted_bytes;
    watchers_.erase(client);
    clients_.erase(client->self);
    return true;
  });
}

void Server::shed_largest() {
  std::vector<Client*> by_size;
  for (Client& client : clients_) by_size.push_back(&client);
  std::sort(by_size.begin(), by_size.end(),
            [](const Client* a, const Client* b) { return a->counted_bytes > b->counted_bytes; });
  for (Client* client : by_size) {
    if (buffered_ <= limits::buffered_bytes * 3 / 4) return;
    buffered_ -= std::exchange(client->counted_bytes, 0);
    client->peer->send_reply(
        std::nullopt,
        Error{.code = Code::limit,
              .message = "the agent's buffers are full, and this connection was using the most"});
    client->peer->flush(false);
    client->peer->mark_gone();
    activate(*client);
  }
}

}  // namespace nodelock::agent
