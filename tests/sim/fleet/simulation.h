// Five fleet agents, and clients that take locks and post notes through them.
#pragma once

#include "tests/sim/fleet/checker.h"
#include "tests/sim/fleet/note_checker.h"
#include "tests/sim/fleet/simulated_fleet.h"

namespace nodelock::sim {

class FleetSimulation final : public SimulatedFleet {
 public:
  explicit FleetSimulation(const Run& run);
  /// Throws Violation.
  Tally run();

 private:
  struct Client {
    std::size_t node = 0;
    std::optional<Question> question;
    std::optional<HoldInfo> hold;
    std::int64_t grants = 0;
    bool admin = true;
    std::optional<std::string> guest;   ///< the machine on whose behalf it asks
    std::optional<Acquire> unanswered;  ///< it may ask again under the same owner
    std::optional<Resume> halt;
    std::optional<std::string> note;  ///< it only posts, removes and reads the note with this id
  };

  // simulation.cpp
  void on_parked(core::Ticket ticket) override;
  void on_restart(std::size_t node) override;
  void on_disturbed(std::size_t node, Micros until) override { checker_.disturbed(node, until); }
  Moment moment() const;
  void require_progress();

  // clients.cpp
  void move(Client& client);
  Request next_request(Client& client);
  Request about_own_hold(Client& client);
  Request about_note(const Client& client);
  void on_answer(core::Ticket ticket, const Result& result) override;
  void give_up(Client& client);
  Client* asker_of(core::Ticket ticket);

  FleetChecker checker_{1 - most_slew, 1 + most_slew};
  NoteChecker note_checker_;
  std::array<Client, 14> clients_;
  std::map<std::string, Token> last_granted_;
  core::Ticket last_ticket_ = 0;
};

}  // namespace nodelock::sim
