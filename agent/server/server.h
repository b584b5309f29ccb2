// Connections on one side and a backend on the other. It keeps the limits on clients, and knows
// nothing about locks.
#pragma once

#include <list>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "agent/server/backend.h"
#include "agent/server/loop.h"
#include "agent/server/peer.h"

namespace nodelock::agent {

class Server final : private Sink {
 public:
  Server(Loop& loop, int listener, Backend& backend, std::size_t max_connections);

  /// One turn: waits for I/O or the backend's next deadline, lets the backend decide all that has
  /// come, and sends its answers.
  void turn();

 private:
  struct Client {
    std::optional<Peer> peer;
    core::Caller caller;
    std::size_t undecided = 0;  ///< by weight
    std::size_t waiting = 0;    ///< requests that wait, or may come to
    std::size_t open = 0;       ///< all that are unanswered
    std::size_t counted_bytes = 0;
    bool active = false;
    std::optional<Watch> watch;
    std::list<Client>::iterator self;
  };

  struct Pending {
    Client* client = nullptr;
    std::optional<MessageId> id;
    std::string name;
    std::size_t weight = 1;  ///< 0 once parked
    bool may_wait = false;
    std::optional<Watch> watch;
  };

  void answer(Ticket ticket, Result& result) override;
  void parked(Ticket ticket) override;
  void publish(const Event& event) override;

  std::size_t gather();
  void accept_clients();
  void activate(Client& client);
  bool can_take_request(const Client& client) const;
  void take_requests(Client& client);
  void submit(Client& client, Call&& call);
  bool finish_turn(Client& client);
  void close_gone();
  void shed_largest();

  Loop& loop_;
  int listener_;
  Backend& backend_;
  std::size_t max_connections_;
  std::list<Client> clients_;
  std::vector<Client*> active_;
  std::unordered_set<Client*> watchers_;
  std::unordered_map<Ticket, Pending> pending_;
  std::size_t parked_ = 0;  ///< of those
  std::size_t buffered_ = 0;
  Ticket last_ticket_;
  Poller acceptor_;
  Alarm alarm_;
  Alarm accept_again_;
};

}  // namespace nodelock::agent
