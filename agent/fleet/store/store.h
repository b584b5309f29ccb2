// The seam between the fleet agent's core and the store that the nodes share.
//
// Safety rests on one compare-and-swap of one record. The queue, the tokens and the
// signs of life belong to each store. A Store does no I/O either: it turns these calls into its
// own.
#pragma once

#include <any>
#include <compare>

#include "agent/fleet/record/record_update.h"

namespace nodelock::fleet {

/// Less than a client's own 5 s, so that the client hears why.
constexpr Micros request_timeout = 4s;

namespace store {

/// Which of the optional parts of a StoredLock are wanted.
struct Parts {
  std::optional<std::int64_t> waiters;  ///< how many; 0 for only the queue's length
  std::string place;
};

struct Read {
  std::string name;
  Parts parts;
};

/// Either all of it is done, or none. If a swap of the record is lost, the reply has the lock as it
/// is now.
struct Swap {
  std::string name;
  std::optional<std::string> bytes;  ///< nullopt leaves the record alone, and "" deletes it
  Version version;
  /// Set if the store may have been restored from a backup since `version` was read.
  std::optional<std::string> old_bytes;
  Token first_token = 0;  ///< it grants the tokens from this up to `next_token`
  Token next_token = 0;
  std::optional<std::string> head;  ///< the place that must be first; "" if the queue must be empty

  std::vector<std::string> leaving;
  std::map<core::Ticket, std::string> joining;  ///< with each waiter's stored form
  Sequence joining_as_of = 0;
  std::int64_t queue_epoch = 0;

  int earlier_copies = 0;  ///< that were sent, and may still land
  Parts parts;
};

/// Watches the record, or else a `place` in its queue. The first reply says since when it watches.
struct Watch {
  std::string name;
  std::string place;
};

/// Reads a page of the locks whose names start with `prefix`, from the name `from` on.
struct List {
  std::string prefix;
  std::string from;
  bool counts_each_queue = false;
};

/// The place of one note.
struct NoteCell {
  std::string suffix;  ///< the note's id and its part, with a NUL between them
  std::string bytes;   ///< empty if the place has no note
  // A store shows in one of two ways that a note is still being posted.
  bool has_sign_of_life = false;
  std::optional<core::Instant> touched_at;
  bool of_a_node = false;
  std::any version;  ///< all that the store needs for a swap
};

/// Gets one cell, which is then ready for PutNote.
struct GetNote {
  std::string topic;
  std::string suffix;
  bool is_own_row = false;
};

/// Stores the cell's bytes, unless the cell has changed since it was got. Once the reply has come,
/// no earlier write of the cell can land.
struct PutNote {
  std::string topic;
  NoteCell cell;
  std::optional<Millis> silent_after;  ///< the note gets a sign of life that lasts for this long
  bool is_own_row = false;
};

/// Reads a page of cells, of one id or of all. `from` is the `next_name` of the page before.
struct ListNotes {
  std::string topic;
  std::optional<std::string> id;
  std::string from;
};

/// Deletes the cells that have no bytes, and rewrites the others, unless they have changed since
/// they were listed. Once the reply has come, no earlier write can create a note of the topic that
/// had no cell.
struct SweepNotes {
  std::string topic;
  std::vector<NoteCell> cells;
};

/// Replies as soon as the notes are no longer those of `version`. A heartbeat is no change.
struct AwaitNotes {
  std::string topic;
  std::optional<std::string> id;
  std::string version;
};

/// Only Kubernetes knows which machines there are.
struct FindNode {
  std::string name;
};

/// Proves that the store answers.
struct Probe {
  bool wants_figures = false;
};

using Call = std::variant<Read, Swap, Watch, List, GetNote, PutNote, ListNotes, SweepNotes,
                          AwaitNotes, FindNode, Probe>;

enum class Outcome : std::uint8_t {
  done,
  lost,     ///< the swap's conditions did not hold
  unknown,  ///< a swap may have been done, or may still be; a watch has ended
  refused,  ///< asking again is of no use, though a swap may have been done all the same
};

struct Listed {
  std::string name;
  StoredLock lock;
  std::size_t waiters = 0;
};

struct Reply {
  Outcome outcome = Outcome::done;
  Error error;  ///< of a refusal

  StoredLock lock;
  bool is_change = false;           ///< from a watch: `lock` has the new record
  bool lost_its_token = false;      ///< another grant has passed the swap's first token
  std::vector<std::string> places;  ///< of those who have joined

  std::vector<Listed> page;
  std::string next_name;     ///< where the next page starts; "" after the last
  std::int64_t waiters = 0;  ///< of all the locks from the page's first on
  std::vector<NoteCell> cells;
  bool is_missing = false;  ///< the node that was to be found
  std::string version;      ///< of the notes that were awaited
  /// Set just after an outage, to its start. Nobody has been able to give a sign of life since.
  std::optional<core::Instant> was_away_since;
  std::optional<FleetTime> rough_time;  ///< good enough for a heartbeat, and known without a call
  Stats figures;
};

/// Who made a call. A channel has at most one call open, and gets its replies.
struct Channel {
  enum class Kind : std::uint8_t { round, record_watch, place_watch, request };
  Kind kind = Kind::round;
  std::string name;
  core::Ticket ticket = 0;

  auto operator<=>(const Channel&) const = default;
};

struct Outbound {
  Channel channel;
  std::optional<Call> call;  ///< nullopt only breaks off the channel's open call
  bool urgent = false;       ///< for an admin or a renewal, so it must not wait behind the others
};

/// The result of a check for other agents with this node's id.
struct DuplicateFinding {
  BootTime began;
  Sequence as_of = 0;
  DuplicateAgent duplicate = DuplicateAgent::unknown;
  std::optional<Error> refusal;
};

/// What the store knows without a call.
struct Facts {
  std::optional<FleetTime> time;  ///< nullopt while it is not known well enough
  Token next_token = 1;
  std::optional<Error> token_fault;
  /// 0 while nobody can join a queue. When it changes, this agent's waiters have lost their places.
  std::int64_t queue_epoch = 0;
  std::optional<Error> queue_refusal;
  std::optional<DuplicateFinding> duplicates;
  /// Set while two clocks disagree. The time has passed this, if either of them is right.
  std::optional<core::Instant> least_time;
};

/// What one part of the agent needs until its next event.
struct Needs {
  BootTime wake_at = BootTime::max();
  TimePrecision time = TimePrecision::none;
  bool queue = false;
  bool duplicate_check = false;

  void wake_by(BootTime at) { wake_at = std::min(wake_at, at); }
  void add(const Needs& other) {
    *this = {std::min(wake_at, other.wake_at), std::max(time, other.time), queue || other.queue,
             duplicate_check || other.duplicate_check};
  }
};

class Store {
 public:
  virtual ~Store() = default;

  virtual void send(const Outbound& outbound, BootTime now) = 0;
  virtual std::vector<std::pair<Channel, Reply>> take_replies(BootTime now) = 0;

  virtual Facts facts(BootTime now) = 0;
  /// This rises with each swap that grants, so it is asked for again after each call.
  virtual Token next_token() const = 0;
  /// How large a record may grow by new holds.
  virtual std::size_t record_bytes() const = 0;
  /// Says why the store, or its time, cannot be had.
  virtual Error unavailable(bool lacks_time) const = 0;

  /// Works towards `needs`. Returns when to call this again.
  virtual BootTime keep_up(const Needs& needs, BootTime now) = 0;
  virtual std::vector<std::string> take_warnings() = 0;
};

}  // namespace store

}  // namespace nodelock::fleet
