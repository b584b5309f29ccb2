// Carries a Talker's requests to an agent, and the answers back. No call blocks.
#pragma once

#include <poll.h>

#include <map>

#include "protocol/client/client.h"

namespace nodelock {

class TalkerLine {
 public:
  /// It uses the client's connection, and makes a new one when that is needed.
  explicit TalkerLine(Client& client) : client_(client) {}

  /// Call step() when this is ready, or when the talker wants to wake.
  pollfd descriptor() const;
  void step(Talker& talker);

 private:
  struct Awaited {
    std::int64_t number = 0;
    Result answer;  ///< empty, but of the right kind
  };

  void receive(Talker& talker);
  void send(const Talker::Output& output);
  void hang_up();

  Client& client_;
  std::map<MessageId, Awaited> awaited_;
};

}  // namespace nodelock
