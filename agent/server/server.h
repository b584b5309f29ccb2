// Connections on one side and a backend on the other. It keeps the limits on clients, and knows
// nothing about locks.
#pragma once

#include <list>
#include <set>
#include <unordered_map>
#include <vector>

#include "agent/core/fair_queue.h"
#include "agent/server/backend.h"
#include "agent/server/event_feed.h"
#include "agent/server/loop.h"
#include "agent/server/peer.h"

namespace nodelock::agent {

struct ServerLimits {
  std::size_t connections = 0;
  std::size_t buffered_bytes = 0;  ///< over all connections
};

class Server final : private Sink {
 public:
  Server(Loop& loop, Backend& backend, ServerLimits limits);

  /// Takes clients from `listener` from now on.
  void listen_on(int listener);
  void stop_listening() { acceptor_.reset(); }
  /// One turn: waits for I/O or the backend's next deadline, lets the backend decide what has
  /// come, and sends its answers. The work of a turn is bounded, whatever the clients do.
  void turn();

 private:
  struct Client {
    std::optional<Peer> peer;
    core::Caller caller;
    std::uint64_t number = 0;
    std::set<Ticket> open;      ///< all that are unanswered
    std::size_t undecided = 0;  ///< by weight
    std::size_t waiting = 0;    ///< requests that wait, or may come to
    std::size_t counted_bytes = 0;
    bool in_line = false;   ///< it is in `ready_`
    bool to_flush = false;  ///< it is in `touched_`
    std::optional<Watch> watch;
    std::uint64_t next_event = 0;
    std::list<Client>::iterator self;
  };

  struct Pending {
    Client* client = nullptr;
    std::optional<MessageId> id;
    std::string name;
    std::size_t weight = 1;  ///< 0 once parked
    bool may_wait = false;
    std::unique_ptr<Watch> watch;
  };

  void answer(Ticket ticket, Result& result) override;
  void parked(Ticket ticket) override;
  void publish(const Event& event) override;

  // admission.cpp
  void accept_clients();
  std::size_t close(Client& client);
  void shed_largest();

  // watchers.cpp
  void begin_watch(Client& client, const Watch& watch);
  void end_watch(Client& client);
  std::size_t send_events(Client& client);
  bool is_behind(const Client& client) const;

  // server.cpp
  void line_up(Client& client);
  void touch(Client& client);
  std::size_t gather();
  std::size_t visit(Client& client);
  bool can_take_request(const Client& client) const;
  void submit(Client& client, Call&& call);
  void flush(Client& client);

  Loop& loop_;
  Backend& backend_;
  ServerLimits limits_;
  std::list<Client> clients_;
  std::uint64_t last_client_ = 0;
  core::FairQueue<Client*> ready_;  ///< the clients that need a visit
  std::vector<Client*> touched_;    ///< those that were visited or answered in this turn
  std::size_t admins_work_ = 0;     ///< in this turn
  std::size_t users_work_ = 0;

  std::unordered_map<Ticket, Pending> pending_;
  std::size_t parked_ = 0;  ///< of those
  Ticket last_ticket_;
  std::size_t buffered_ = 0;

  EventFeed feed_;
  std::size_t watchers_ = 0;
  std::set<Client*> up_to_date_;  ///< the watchers that had every event when last visited

  int listener_ = -1;
  std::optional<Poller> acceptor_;
  Alarm alarm_;
  Alarm accept_again_;
};

}  // namespace nodelock::agent
