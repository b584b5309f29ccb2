// Follows a roll-out for `wait` and `request --wait`, and says when it is over.
#pragma once

#include "cli/rollout/report/table.h"

namespace nodelock::rollout {

class Progress {
 public:
  struct Change {
    std::string node;
    std::string state;  ///< that of the table, or done, cancelled, missing or forgotten
    std::optional<Cause> cause;
    std::string detail;
  };
  struct Ending {
    std::optional<Code> code;  ///< nothing stands for 0
    std::string text;
  };

  /// Waits for the nodes of `scope` to come to rest, once they have obeyed `looks`.
  Progress(Scope scope, std::vector<Look> looks, BootTime noticed_at)
      : scope_(std::move(scope)), looks_(std::move(looks)), noticed_at_(noticed_at) {}
  /// Waits for the nodes of a request or a maintenance to carry it out. `rows` are those that it
  /// was made from.
  Progress(Order request, const std::vector<PostedRow>& rows, BootTime noticed_at);

  /// Returns what has changed since the last call. `orders` must be read before `picture`, since a
  /// request is removed only after the rows have shown that it is finished.
  std::vector<Change> update(const Orders& orders, const Picture& picture, WallTime wall,
                             BootTime now);

  const std::optional<Ending>& ending() const { return ending_; }
  /// The nodes that are not through.
  const std::vector<std::string>& pending() const { return pending_; }

  /// Returns the nodes whose rows are missing, and would go with their Node of Kubernetes.
  std::vector<std::string> maybe_deleted() const;
  void pass_over_deleted(const std::string& node);

 private:
  struct Followed {
    std::string node;
    std::string key;  ///< of its row
    bool is_of_a_node = false;
    std::string shown;
    std::string first_trouble;  ///< that it was in at the first look
    bool is_settled = false;    ///< the request is done, or no longer for it
    bool is_deleted = false;
    std::optional<BootTime> missing_since;
  };

  Followed& take_note_of(const PostedRow& posted);
  void follow(const TableLine& line, const Orders& orders, const Picture& picture);
  /// Returns whether the node has carried the request out, or never will.
  bool settle(const TableLine& line, Followed& followed, const Orders& orders);
  /// Returns whether the node need not be waited for any more.
  bool passes_over_missing(Followed& followed, const Orders& orders, BootTime now);
  void check_for_trouble(const TableLine& line, Followed& followed, const Picture& picture);
  void check_down_nodes(const Picture& picture, const Orders& orders, WallTime wall, BootTime now);
  void show(Followed& followed, Change change);
  void end_with(Code code, std::string text);
  std::string about_success() const;

  Scope scope_{.all = true};
  std::vector<Look> looks_;
  std::optional<Order> request_;
  BootTime noticed_at_;  ///< by then, every service has noticed the orders given before the wait
  bool is_early_ = true;
  std::map<std::string, Followed> followed_;
  std::vector<std::string> cancelled_;
  std::set<std::string> remarks_;  ///< about the nodes that were passed over, or not checked
  std::map<std::string, BootTime> down_alone_since_;  ///< while no slot of its groups was held

  // Of the last look.
  std::set<std::string> present_;
  std::vector<std::string> pending_;
  std::set<std::string> awaited_groups_;  ///< of the nodes that wait for other nodes
  std::vector<Change> changes_;
  std::optional<Ending> ending_;
};

}  // namespace nodelock::rollout
