// How clients come and go.
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "agent/server/server.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::agent {
namespace {

constexpr int accepts_per_turn = 256;

}  // namespace

void Server::listen_on(int listener) {
  listener_ = listener;
  acceptor_.emplace(loop_, listener, UV_READABLE, [this](int) { accept_clients(); });
}

void Server::accept_clients() {
  for (int i = 0; i < accepts_per_turn; ++i) {
    Fd socket(accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      if (errno == EAGAIN) return;
      acceptor_->watch(0);  // out of descriptors or memory: pause instead of spinning
      accept_again_.set(boot_now() + 100ms);
      return;
    }
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) continue;
    static const uid_t own_uid = geteuid();
    const bool admin = peer.uid == 0 || peer.uid == own_uid;

    if (clients_.size() >= limits::share(limits_.connections, admin)) {
      std::string refusal;
      encode_reply(refusal, std::nullopt,
                   Error{.code = Code::limit,
                         .message = format(
                             "the agent has {} connections, the limit{} (max-connections is {})",
                             clients_.size(), admin ? "" : " for callers who are not admins",
                             limits_.connections)});
      send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
      continue;
    }
    Client& client = clients_.emplace_back();
    client.self = std::prev(clients_.end());
    client.number = ++last_client_;
    client.caller = {.party = {.uid = peer.uid}, .admin = admin, .pid = peer.pid};
    client.peer.emplace(loop_, std::move(socket), [this, &client] { line_up(client); });
  }
}

/// Returns the work that it took.
std::size_t Server::close(Client& client) {
  const std::vector<Grant> undelivered = client.peer->undelivered();
  const std::size_t work = 1 + client.open.size() + undelivered.size();
  for (const Ticket ticket : client.open) {
    const auto gone = pending_.extract(ticket);
    backend_.withdraw(ticket, gone.mapped().name);
    parked_ -= gone.mapped().weight == 0 ? 1 : 0;
  }
  for (const Grant& grant : undelivered) backend_.withdraw(grant.ticket, grant.name);
  end_watch(client);
  buffered_ -= client.counted_bytes;
  if (client.to_flush) std::erase(touched_, &client);
  clients_.erase(client.self);
  return work;
}

/// Cuts off the connections with the largest buffers, and an admin's only when no other is left.
void Server::shed_largest() {
  std::vector<Client*> by_size;
  for (Client& client : clients_) {
    if (client.counted_bytes > 4 * limits::kib) by_size.push_back(&client);
  }
  std::sort(by_size.begin(), by_size.end(), [](const Client* a, const Client* b) {
    return std::pair(!a->caller.admin, a->counted_bytes) >
           std::pair(!b->caller.admin, b->counted_bytes);
  });
  for (Client* client : by_size) {
    if (buffered_ <= limits_.buffered_bytes * 15 / 16) return;
    buffered_ -= std::exchange(client->counted_bytes, 0);
    client->peer->cut_off(
        Error{.code = Code::limit,
              .message = "the agent's buffers are full, and this connection was using the most"});
    line_up(*client);
  }
}

}  // namespace nodelock::agent
