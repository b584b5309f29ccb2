// A coordinator's part in a roll-out: it posts the node's row and history, and listens for orders.
// It works beside the coordinator, so that no hook and no renewal waits for the store.
#pragma once

#include <deque>
#include <memory>

#include "cli/rollout/slots/survey.h"
#include "protocol/base/back_off.h"

namespace nodelock::rollout {

/// What a coordinator remembers of its row.
struct Identity {
  std::string handle;
  // Where the row was last posted. The id is empty before the first post.
  std::string id;
  std::string part;
  std::string node;
  // The last entry of the history that has been posted.
  std::int64_t number = 0;
  std::int64_t count = 0;

  bool operator==(const Identity&) const = default;
};

void fields(Is<Identity> auto& m, auto&& field) {
  field("handle", m.handle);
  field("id", m.id);
  field("part", m.part);
  field("node", m.node);
  field("number", m.number);
  field("count", m.count);
}

struct Listening {
  Micros period{};
  bool for_shared_holds = false;
};

struct Report {
  std::optional<Row> row;  ///< nothing leaves the last one standing
  Millis silent_after{};
  std::optional<Listening> listening;
  std::vector<HaltInfo> halts;  ///< that the node has seen, for the log
};

class Reporter final : public Talker {
 public:
  enum class News : std::uint8_t { none, some, a_request };

  /// `part` tells this coordinator from others under the same node id. `random` makes new handles.
  Reporter(Identity stored, std::string part, std::uint64_t random);

  void report(const Report& report, const std::vector<PastAttempt>& history);
  /// For a node that has left the fleet.
  void fall_silent();
  /// Takes orders that were read in some other way.
  void learn(Orders orders);

  Output advance(BootTime now) override;
  BootTime wake_at() const override;
  void on_answer(std::int64_t number, const Result& answer, BootTime now) override;
  void on_disconnect(const Error& why, BootTime now) override;

  /// For a caller that waits for the posts: forgets earlier failures, and tries at once.
  void hurry();
  /// Returns whether the store has the row, or will never take one from this coordinator.
  bool has_posted_row() const;
  bool has_posted_all() const { return !next_post(BootTime::min()) || is_refused(); }
  /// Why the last post has failed, if it has.
  const std::optional<Error>& trouble() const { return trouble_; }

  /// Store this whenever it changes.
  const Identity& identity() const { return identity_; }
  /// As last read, or null.
  const std::shared_ptr<const Orders>& orders() const { return orders_; }
  /// Returns how the orders to this node have changed since the last call.
  News take_news() { return std::exchange(news_, News::none); }

 private:
  enum class Subject : std::uint8_t { row, old_row, attempt, halt };

  struct Call {
    std::int64_t number = 0;
    BootTime give_up;
  };

  std::optional<Subject> next_post(BootTime now) const;
  Request begin(Subject subject);
  void on_posted(const Result& answer, BootTime now);
  void on_row_posted(const Note& note);
  void on_old_row_removed();
  void renew_handle();
  bool is_refused() const;
  BootTime listen_at() const;
  Addressee addressee() const;

  Identity identity_;
  std::string part_;
  std::uint64_t random_;
  std::int64_t last_number_ = 0;

  std::optional<Row> row_;
  Millis silent_after_{};
  std::optional<Row> sent_row_;  ///< the last one that was sent, unless that has failed
  bool row_has_arrived_ = false;
  BootTime heartbeat_at_;
  std::string posted_id_;
  bool was_absent_ = false;
  std::optional<Unpost> old_row_;
  std::deque<PastAttempt> attempts_;
  std::deque<HaltInfo> halts_;
  std::set<std::pair<std::string, Token>> known_halts_;
  std::optional<Call> posting_;
  Subject subject_ = Subject::row;
  PastAttempt sent_attempt_;
  BackOff back_off_{5s};
  std::optional<Error> trouble_;

  std::optional<Listening> listening_;
  std::optional<OrderSurvey> survey_;
  std::optional<Call> asking_;
  BootTime listened_at_{-1h};
  std::shared_ptr<const Orders> orders_;
  std::set<std::string> digest_;
  News news_ = News::none;
};

}  // namespace nodelock::rollout
