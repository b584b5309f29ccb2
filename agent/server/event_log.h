#pragma once

#include "agent/core/lock.h"
#include "protocol/program/log.h"

namespace nodelock::agent {

/// Logs the events that no holder asked for, a few a second at most.
class EventLog {
 public:
  explicit EventLog(Logger log) : log_(std::move(log)) {}

  void add(const Event& event, core::Instant now);

 private:
  Logger log_;
  core::Instant window_;
  int logged_ = 0;
};

}  // namespace nodelock::agent
