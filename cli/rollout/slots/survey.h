// The two dialogues that find out how a roll-out stands. Each reads page after page.
#pragma once

#include "cli/rollout/orders/orders.h"
#include "protocol/client/core/talker.h"

namespace nodelock::rollout {

/// A hold on the lock of a group.
struct Slot {
  HoldInfo hold;
  std::string group;
  std::optional<std::size_t> row;  ///< the index of its node's row
  bool has_ended = false;          ///< while the rows were being read
};

bool names_hold(const Row& row, const HoldInfo& hold);
/// Returns whether a coordinator or a FleetLock server has taken the hold, and not a person.
bool is_for_a_reboot(const HoldInfo& hold);

/// The rows, held against the locks of the groups.
struct Picture {
  std::optional<Error> error;  ///< why it could not be read
  BootTime asked_at;
  std::vector<PostedRow> rows;  ///< by the names of their nodes
  std::vector<Slot> slots;
  std::vector<HaltInfo> halts;
  std::vector<std::string> locks;  ///< of the coordinators
};

/// Reads the holds, the rows, and the holds again. A node names its hold in its row only while it
/// has that hold. So if neither list has the hold, it has run out, and was not just released.
class RowSurvey {
 public:
  /// The locks of other coordinators are found through their rows. With an `id`, the picture has
  /// only the rows of that node.
  RowSurvey(const std::string& lock, BootTime now, std::optional<std::string> id = {})
      : id_(std::move(id)), picture_{.asked_at = now, .locks = {lock}} {}

  std::optional<Request> next() const;
  void take(const Result& answer);
  const Picture& picture() const { return picture_; }

 private:
  enum class Step : std::uint8_t { holds_before, rows, holds_after, done };

  void take_holds(const HoldPage& page);
  void take_rows(const NotePage& page);
  void match_holds_to_rows();

  Step step_ = Step::holds_before;
  std::optional<std::string> id_;
  std::size_t lock_index_ = 0;
  Cursor cursor_;
  std::map<std::pair<std::string, Token>, Slot> slots_;
  Picture picture_;
};

/// Reads the orders. An admin's shared hold on the fleet's `lock` counts as a pause.
class OrderSurvey {
 public:
  /// Without a `lock`, it leaves the shared holds out.
  OrderSurvey(std::optional<std::string> lock, BootTime now);

  std::optional<Request> next() const;
  void take(const Result& answer);
  const Orders& orders() const { return orders_; }

 private:
  enum class Step : std::uint8_t { holds, more_holds, notes, done };

  void add_holds(const std::vector<HoldInfo>& holds);

  Step step_;
  std::optional<std::string> lock_;
  Cursor cursor_;
  std::vector<Note> notes_;
  std::vector<Order> shared_holds_;
  Orders orders_;
};

}  // namespace nodelock::rollout
