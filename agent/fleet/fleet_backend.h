// The backend whose locks live in etcd. It hands each request to the session of its lock.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "agent/fleet/session.h"
#include "agent/fleet/survey.h"
#include "agent/server/backend.h"
#include "agent/server/event_log.h"

namespace nodelock::fleet {

struct FleetSettings {
  EtcdSettings etcd;
  core::Node node;
  std::string prefix = "/nodelock/";
  Millis keep_ended = 5min;
  Token first_token = 1;
};

class FleetBackend final : public agent::Backend {
 public:
  FleetBackend(agent::Loop& loop, const core::Rules& rules, const FleetSettings& settings,
               const Logger& log);

  /// Different locks are decided side by side, so only one at a time keeps a connection's order.
  std::size_t window() const override { return 1; }
  void submit(agent::Submission&& submission) override;
  void withdraw(core::Ticket ticket, const std::string& name) override;
  void turn(agent::Sink& sink) override;
  std::optional<BootTime> wake_at() const override;

 private:
  Session& session(const std::string& name);
  void survey(core::Ticket ticket, const Survey::Subject& request);

  Shared shared_;
  std::shared_ptr<const core::Node> node_;
  agent::EventLog event_log_;
  std::map<std::string, Session> sessions_;
  std::list<Survey> surveys_;
  BootTime tidy_at_;
};

}  // namespace nodelock::fleet
