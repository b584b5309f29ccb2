// On Kubernetes, frees the slots that no coordinator will ever release: those of a Node that has
// been deleted, and those of an earlier Node with this node's name.
#pragma once

#include <deque>

#include "cli/rollout/report/listener.h"

namespace nodelock::rollout {

class Sweeper final : public Talker {
 public:
  struct Self {
    std::string lock;
    std::string node;
    std::string owner;  ///< of the slots of the open attempt
  };

  /// Nothing is swept without a `self`.
  void sweep_as(std::optional<Self> self) { self_ = std::move(self); }

  Output advance(BootTime now) override;
  BootTime wake_at() const override { return self_ ? due_ : BootTime::max(); }
  void on_answer(std::int64_t number, const Result& answer, BootTime now) override;
  void on_disconnect(const Error& why, BootTime now) override;

 private:
  void take_holds(const HoldPage& page);
  void take_rows(const Picture& picture);
  bool is_of_an_earlier_node(const HoldInfo& hold) const;
  void end_round(BootTime now);

  std::optional<Self> self_;
  BootTime due_;  ///< for the next call, or to give up on the open one
  std::int64_t number_ = 0;
  std::optional<Request> asked_;

  // A round lists the slots, asks for their Nodes, reads the rows if it has to, and releases.
  std::deque<Request> to_ask_;
  std::set<std::string> deleted_;
  bool needs_rows_ = false;
  std::optional<RowSurvey> survey_;
};

}  // namespace nodelock::rollout
