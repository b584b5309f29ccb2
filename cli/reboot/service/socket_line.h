#pragma once

#include "cli/reboot/driver/agent_line.h"
#include "cli/reboot/service/runner.h"
#include "protocol/client/talker_line.h"

namespace nodelock::reboot {

/// The line to a real agent. A call that can be broken off keeps `runner` going meanwhile.
class SocketLine final : public AgentLine {
 public:
  SocketLine(Client client, Runner& runner) : client_(std::move(client)), runner_(runner) {}

  Result call(const Request& request, const Stop& stop) override {
    return client_.answer_to(request, stop ? runner_.interruption(stop) : Interruption{});
  }
  void step(Talker& talker) override { line_.step(talker); }
  int descriptor() const override { return line_.descriptor().fd; }

 private:
  Client client_;
  TalkerLine line_{client_};
  Runner& runner_;
};

}  // namespace nodelock::reboot
