// Sending events. A watcher gets them when it is visited, within its user's share of the turn.
#include "agent/server/server.h"
#include "protocol/base/text.h"

namespace nodelock::agent {

void Server::begin_watch(Client& client, const Watch& watch) {
  if (client.watch) {
    // A second watch on one connection widens it to every lock.
    if (client.watch->name != watch.name) client.watch = Watch{};
    return;
  }
  client.watch = watch;
  client.next_event = feed_.end();
  up_to_date_.insert(&client);
  ++watchers_;
}

void Server::end_watch(Client& client) {
  watchers_ -= std::exchange(client.watch, std::nullopt) ? 1 : 0;
  up_to_date_.erase(&client);
}

void Server::publish(const Event& event) {
  if (watchers_ == 0) return;
  feed_.add(event);
  // This work needs no budget: the visit that brought each watcher up to date was charged for it.
  for (Client* client : std::exchange(up_to_date_, {})) line_up(*client);
}

/// Returns whether a visit could send it something.
bool Server::is_behind(const Client& client) const {
  return client.watch && client.next_event < feed_.end() &&
         client.peer->unsent() < limits::unsent_pause_bytes;
}

/// Returns the work that it took.
std::size_t Server::send_events(Client& client) {
  Peer& peer = *client.peer;
  if (client.next_event < feed_.begin()) {
    peer.send_reply(
        std::nullopt,
        Error{.code = Code::limit,
              .message = format("the watch was cut off before event {}: it was read too slowly",
                                feed_.seq_of(client.next_event))});
    peer.end_input();
    end_watch(client);
    return 1;
  }
  std::size_t bytes = 0;
  while (client.next_event < feed_.end() && peer.unsent() < limits::unsent_event_bytes / 8) {
    const EventFeed::Item& item = feed_.at(client.next_event++);
    const bool wanted = !client.watch->name || client.watch->name == item.name;
    if (wanted) peer.send_encoded(item.bytes);
    bytes += wanted ? item.bytes.size() : 16;
  }
  if (client.next_event == feed_.end()) up_to_date_.insert(&client);
  return bytes / limits::kib;
}

}  // namespace nodelock::agent
