// One lock's record: plain data, and all that a decision about that lock depends on.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/core/indexed.h"
#include "protocol/base/messages.h"

namespace nodelock::core {

struct LockClock {};
/// The time that deadlines are kept in: UTC, less every step of the wall clock. It only advances.
using Instant = std::chrono::time_point<LockClock, Micros>;
constexpr Instant never = Instant::max();

/// Names one request for as long as it may be answered or withdrawn. Never 0.
using Ticket = std::uint64_t;

struct Node {
  std::string id;
  std::string name;
  std::uint64_t agent = 0;  ///< which run of the node's agent; 0 if that is not known
};

/// Whose a hold is. The node is null except in a fleet.
struct Party {
  std::shared_ptr<const Node> node;
  std::uint32_t uid = 0;

  bool operator==(const Party& other) const {
    return uid == other.uid &&
           (node && other.node ? node->id == other.node->id : node == other.node);
  }
};

struct Process {
  std::int32_t pid = 0;  ///< 0 for none
  std::int64_t start_ticks = 0;

  auto operator<=>(const Process&) const = default;
};

struct Caller {
  Party party;
  bool admin = false;
  std::int32_t pid = 0;
};

/// Whether a reboot ends the hold. The numbers are stored.
enum class BootBinding : std::uint8_t { none = 0, always = 1, until_release = 2 };

/// What was asked for, with defaults and policy applied.
struct Terms {
  Party party;
  std::string owner;
  std::string reason;
  Millis ttl{};
  Millis max_hold{};  ///< 0 for none
  Millis grace{};     ///< 0 if the holder has no work to stop
  Process process;
  std::int32_t slots = 0;
  Mode mode = Mode::exclusive;
  OnExpiry on_expiry = OnExpiry::free;
  BootBinding boot = BootBinding::none;
  bool halts_if_forced = false;
  bool by_agents_user = false;  ///< in a fleet, where other nodes cannot tell that from the uid
};

struct Hold {
  Terms terms;
  Token token = 0;
  Instant acquired;
  Instant deadline;
  /// Once a hold with a grace has been forced: the latest that its deadline can become.
  Instant latest_end;
  /// The ticket of the granted request. It becomes 0 once another request shows that the holder
  /// knows of the grant.
  Ticket unconfirmed = 0;
  /// During a delayed release: `released` or `revoked`, as it will end.
  std::optional<EventKind> ending;
  bool shortened = false;  ///< by its last renewal

  std::int64_t id() const { return token; }
};

struct Waiter {
  Terms terms;
  Ticket ticket = 0;
  bool admin = false;
  Instant since;
  Instant give_up = never;
  std::int64_t place = 0;  ///< rises with the order of arrival

  std::int64_t id() const { return place; }
};

/// A `wait`: it takes nothing and holds nobody back.
struct Observer {
  /// What has to happen to the hold. Each of these is also met by those after it.
  enum class Until : std::uint8_t { shortened, releasing, ended };

  Ticket ticket = 0;
  Token token = 0;  ///< 0 for the whole lock
  Until until = Until::releasing;
  Instant give_up = never;

  std::int64_t id() const { return static_cast<std::int64_t>(ticket); }
};

struct Halt {
  Token token = 0;
  std::string owner;
  EventKind cause = EventKind::expired;
  Instant at;
  std::optional<std::string> node;
  std::optional<std::string> reason;  ///< of the release, such as how the command ended
};

// The keys by which holds, waiters and observers are found.

struct ByOwner {
  using Value = std::tuple<std::string_view, std::uint32_t, std::string_view>;
  static Value of(std::string_view owner, const Party& party) {
    return {owner, party.uid, party.node ? party.node->id : std::string_view()};
  }
  static Value of(const auto& item) { return of(item.terms.owner, item.terms.party); }
};

struct ByEnd {
  static Instant of(const Hold& hold) { return hold.deadline; }
  static Instant of(const auto& waiting) { return waiting.give_up; }
};

struct ByTicket {
  static Ticket of(const Hold& hold) { return hold.unconfirmed; }
  static Ticket of(const Waiter& waiter) { return waiter.ticket; }
};

struct ByProcess {
  static Process of(const auto& item) { return item.terms.process; }
};

struct BySlots {
  static std::int32_t of(const Waiter& waiter) { return waiter.terms.slots; }
};

/// Among the observers of one hold, those that are answered soonest come first.
struct BySubject {
  using Value = std::pair<Token, Observer::Until>;
  static Value of(const Observer& observer) { return {observer.token, observer.until}; }
};

using Holds = Indexed<Hold, ByEnd, ByOwner, ByTicket, ByProcess>;
using Waiters = Indexed<Waiter, ByEnd, ByOwner, ByTicket, ByProcess, BySlots>;
using Observers = Indexed<Observer, ByEnd, BySubject>;

/// Everyone who waits for a lock.
struct Queue {
  Waiters waiters;
  Observers observers;
  std::vector<Token> news;  ///< holds whose observers may have to be told something
  bool has_admin = false;   ///< an admin waits, or has waited since the queue was last empty
};

struct Lock {
  Holds holds;
  std::unique_ptr<Queue> queue;  ///< null while nobody waits
  std::shared_ptr<const Halt> halt;
  bool unsettled = false;  ///< a decision ran out of budget, and has left work

  const Waiters& waiters() const;
  const Observers& observers() const;
  bool idle() const { return holds.empty() && waiters().empty() && observers().empty() && !halt; }
  bool is_bound_to(Process process) const;
  /// Returns when this record next changes without a request; `uncertainty` as in Context.
  Instant due(Micros uncertainty = {}) const;
};

/// An event, with the time that `ago` is measured from.
struct Change {
  Event event;
  Instant at;
};

constexpr bool ends_hold(EventKind kind) {
  return kind == EventKind::released || kind == EventKind::expired || kind == EventKind::revoked ||
         kind == EventKind::process_exited || kind == EventKind::rebooted;
}

/// Returns whether `event` ended the hold that a caller with `uid` means by `name` and `which`.
bool is_ending_of(const Event& event, const std::string& name, const Selector& which,
                  std::int64_t uid);
/// Returns the last of `changes` for which is_ending_of() is true.
std::optional<Change> last_ending(std::span<const Change> changes, const std::string& name,
                                  const Selector& which, std::int64_t uid);

}  // namespace nodelock::core
