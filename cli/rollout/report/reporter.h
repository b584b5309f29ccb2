// Posts a node's row and its history. It works beside the coordinator, so that no hook and no
// renewal waits for the store.
#pragma once

#include <deque>
#include <memory>

#include "cli/rollout/report/identity.h"
#include "cli/rollout/report/listener.h"
#include "protocol/base/back_off.h"

namespace nodelock::rollout {

struct Report {
  std::optional<Row> row;  ///< nothing leaves the last one standing
  /// The row was made before the node's earlier row was read back, and might erase what that says.
  bool is_premature = false;
  std::string owner;  ///< of the slots of the open attempt
  Millis silent_after{};
  std::int64_t foreign_history = 0;  ///< the entries up to this number are another node's
  std::optional<Listening> listening;
  std::vector<HaltInfo> halts;  ///< that the node has seen, for the log
};

class Reporter final : public Talker {
 public:
  explicit Reporter(std::string lock) : lock_(std::move(lock)) {}

  void report(const Report& report, const std::vector<PastAttempt>& history);
  /// Shows what a running hook has said of itself, until that is "".
  void remark(std::string text) { remark_ = std::move(text); }
  /// Takes an identity that was found out in some other way.
  void learn(const Identity& identity);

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
  /// It loses its earlier row once a report has been made with that in view.
  const Identity& identity() const { return identity_; }
  /// Returns whether Kubernetes will delete the row with its Node.
  bool is_of_a_node() const { return is_of_a_node_; }
  /// Returns whether the identity has been found since the last report.
  bool has_news() const { return is_premature_ && identity_.is_known(); }

 private:
  enum class Subject : std::uint8_t { identity, row, old_row, attempt, halt };

  struct Call {
    std::int64_t number = 0;
    BootTime give_up;
  };

  Row whole_row() const;
  const PastAttempt* next_attempt() const;
  std::optional<Subject> next_post(BootTime now) const;
  Request begin(Subject subject);
  void on_posted(const Result& answer, BootTime now);
  void on_row_posted(const Note& note, BootTime now);
  bool is_refused() const;

  std::string lock_;
  Identity identity_;
  std::optional<SelfSurvey> survey_;
  std::string owner_;

  std::optional<Row> row_;
  std::string remark_;
  bool is_of_a_node_ = false;
  bool is_premature_ = false;
  Millis silent_after_{};
  std::int64_t spell_ = 0;
  bool was_well_ = false;
  std::optional<Row> sent_row_;  ///< the last one that was sent, unless that has failed
  bool is_repeated_ = false;
  bool row_has_arrived_ = false;
  BootTime heartbeat_at_;
  std::optional<Unpost> old_row_;

  std::vector<PastAttempt> attempts_;  ///< that may not have been posted
  HistoryMark posted_;
  HistoryMark shown_mark_;  ///< it moves only once a backlog is through
  HistoryMark sent_attempt_;
  std::deque<HaltInfo> halts_;
  std::set<std::pair<std::string, Token>> known_halts_;

  std::int64_t last_number_ = 0;
  std::optional<Call> posting_;
  Subject subject_ = Subject::row;
  BackOff back_off_{5s};
  std::optional<Error> trouble_;
};

}  // namespace nodelock::rollout
