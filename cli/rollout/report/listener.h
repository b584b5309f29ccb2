// Keeps a coordinator's view of the orders fresh, and tells when something that it waits for has
// changed. It asks the fleet agent to watch, and so costs little while nothing happens.
#pragma once

#include <memory>
#include <set>

#include "cli/rollout/slots/survey.h"
#include "protocol/base/back_off.h"

namespace nodelock::rollout {

/// The agent gives up on the store long before this, so a call that takes longer is lost.
constexpr Micros longest_call = 15s;

struct Listening {
  /// A shared hold on this lock is a pause, which no watch of the orders shows.
  std::optional<std::string> lock;
  Micros lock_period{};
  std::string row;                                ///< the id of the row that the node waits for
  std::set<std::pair<std::string, Token>> holds;  ///< whose end it waits for
};

class Listener final : public Talker {
 public:
  enum class News : std::uint8_t { none, some, an_order_to_work };

  void listen(std::optional<Listening> listening) { listening_ = std::move(listening); }
  void know_as(Addressee whom) { whom_ = std::move(whom); }
  /// Takes orders that were read in some other way.
  void learn(Orders orders);

  Output advance(BootTime now) override;
  BootTime wake_at() const override;
  void on_answer(std::int64_t number, const Result& answer, BootTime now) override;
  void on_disconnect(const Error& why, BootTime now) override;

  /// As last read, or null.
  const std::shared_ptr<const Orders>& orders() const { return orders_; }
  /// Returns what has happened since the last call that is worth a pass.
  News take_news() { return std::exchange(news_, News::none); }
  /// Rises with all that may have made room in a group.
  std::int64_t slot_news() const { return ended_holds_ + excuses(); }
  /// Rises whenever a node is excused or forgotten.
  std::int64_t excuses() const { return excuse_changes_; }

 private:
  struct Call {
    std::int64_t number = 0;
    BootTime give_up = BootTime::max();
  };

  /// Follows the version of some notes. While they keep changing, it asks less and less often.
  struct Watch {
    AwaitNotes request;
    Call call;
    BootTime due;
    BootTime changed_at{-1h};
    Micros pause{};

    /// Returns whether they have changed.
    bool take(const Result& answer, BootTime now);
    BootTime wake_at() const { return call.number != 0 ? call.give_up : due; }
  };

  BootTime read_at() const;

  Addressee whom_;
  std::optional<Listening> listening_;
  std::int64_t last_number_ = 0;
  Watch orders_watch_;
  Watch row_watch_;
  std::set<std::pair<std::string, Token>> watched_holds_;
  std::set<std::int64_t> hold_calls_;

  bool must_read_ = false;
  std::optional<OrderSurvey> survey_;
  Call reading_;
  BackOff back_off_{5s};
  BootTime read_at_{-1h};
  std::shared_ptr<const Orders> orders_;
  std::set<std::string> digest_;
  std::set<std::string> excuses_;

  News news_ = News::none;
  std::int64_t ended_holds_ = 0;
  std::int64_t excuse_changes_ = 0;
};

}  // namespace nodelock::rollout
