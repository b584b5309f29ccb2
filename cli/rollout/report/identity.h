// Which node a coordinator is: its fleet agent's node id, with the name of its lock. Nothing in the
// state folder says that, since images copy the folder.
#pragma once

#include <memory>

#include "cli/rollout/nodes/rows.h"
#include "protocol/client/core/talker.h"

namespace nodelock::rollout {

struct Identity {
  std::string id;
  std::string node;
  std::string key;     ///< of the id and the lock
  std::string handle;  ///< by which orders name the node: the key, or what its row has always had
  std::string part;    ///< of its row
  /// The row that it has left: its own, or one of another id that names its open attempt.
  std::shared_ptr<const PostedRow> earlier;

  bool is_known() const { return !id.empty(); }
};

/// Asks the fleet agent for the node's id, and reads the node's row back.
class SelfSurvey {
 public:
  /// `owner` is that of the slots of an open attempt, or "".
  SelfSurvey(std::string lock, std::string owner)
      : lock_(std::move(lock)), owner_(std::move(owner)) {}

  std::optional<Request> next() const;
  void take(const Result& answer);

  // Once next() has nothing more to ask, one of these is set.
  const Identity& identity() const { return identity_; }
  const std::optional<Error>& error() const { return error_; }

 private:
  enum class Step : std::uint8_t { ping, own_rows, all_rows, done };

  void consider(const PostedRow& posted);
  bool names_attempt(const Row& row) const;

  std::string lock_;
  std::string owner_;
  Step step_ = Step::ping;
  Cursor cursor_;
  Identity identity_;
  std::optional<Error> error_;
};

}  // namespace nodelock::rollout
