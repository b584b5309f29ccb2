// A walk over many locks: for `list`, for `stats`, or to tidy up.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/fleet/shared.h"

namespace nodelock::fleet {

class Survey {
 public:
  /// Has a session bring that lock's record up to date.
  using Tidy = std::function<void(const std::string& name)>;

  /// A Ping only proves that there is a quorum.
  using Subject = std::variant<List, GetStats, Ping>;

  /// A ticket of 0 is nobody's: the walk only tidies.
  Survey(Shared& shared, core::Ticket ticket, const Subject& request, Tidy tidy);

  core::Ticket ticket() const { return ticket_; }
  /// Returns true once it has answered.
  bool poll();
  std::optional<BootTime> wake_at() const;

 private:
  std::optional<Result> take_page(const std::vector<gateway::Entry>& entries, FleetTime time);

  Shared& shared_;
  core::Ticket ticket_;
  bool ping_;
  std::optional<List> listing_;
  Tidy tidy_;
  std::string from_;
  Stats stats_;
  BootTime give_up_;
  BootTime retry_at_;
  std::unique_ptr<Call> call_;
};

}  // namespace nodelock::fleet
