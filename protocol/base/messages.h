// What clients and agents say to each other. nodelock-protocol(7) describes each field.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "protocol/base/time.h"

namespace nodelock {

constexpr std::int64_t protocol_version = 1;
constexpr Millis wait_forever{-1};

using Token = std::int64_t;

enum class Mode : std::uint8_t { exclusive, shared, slots };
enum class OnExpiry : std::uint8_t { free, halt };

enum class EventKind : std::uint8_t {
  unknown,  ///< only as the cause of not_held
  acquired,
  renewed,
  releasing,
  released,
  expired,
  revoked,
  process_exited,
  rebooted,
  halted,
  resumed,
};

/// The last three never travel on the wire: they are exits of the programs.
enum class Code : std::uint8_t {
  internal,
  invalid,
  conflict,
  not_held,
  unavailable,
  limit,
  storage,
  busy,
  protocol,
  denied,
  halted,
  config,
  lost,
  failed,
};

template <class... T>
constexpr auto words(T... each) {
  return std::array<std::string_view, sizeof...(T)>{each...};
}
constexpr auto names_of(Mode) { return words("exclusive", "shared", "slots"); }
constexpr auto names_of(OnExpiry) { return words("free", "halt"); }
constexpr auto names_of(EventKind) {
  return words("unknown", "acquired", "renewed", "releasing", "released", "expired", "revoked",
               "process_exited", "rebooted", "halted", "resumed");
}
constexpr auto names_of(Code) {
  return words("internal", "invalid", "conflict", "not_held", "unavailable", "limit", "storage",
               "busy", "protocol", "denied", "halted", "config", "lost", "failed");
}

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
constexpr std::optional<Enum> named(std::string_view name) {
  constexpr auto names = names_of(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names.at(i) == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

// Results

struct HoldInfo {
  std::string name;
  Token token = 0;
  std::string owner;
  std::int64_t uid = 0;
  Mode mode = Mode::exclusive;
  std::string reason;
  Millis ttl{};
  Millis remaining{};
  WallTime acquired;
  WallTime deadline;
  bool releasing = false;
  OnExpiry on_expiry = OnExpiry::free;
  std::optional<std::int64_t> slots;
  std::optional<Millis> max_hold;
  std::optional<Millis> grace;
  std::optional<bool> forced;  ///< a force has ended the hold, or is ending it
  std::optional<std::int64_t> pid;
  std::optional<bool> this_boot;
  std::optional<std::string> node;
  std::optional<bool> by_agents_user;   ///< in a fleet: the holder is an admin, though not root
  std::optional<bool> created;          ///< from acquire: false if the owner held it already
  std::optional<std::int64_t> waiting;  ///< from list: the length of the lock's queue
};

struct WaiterInfo {
  std::string owner;
  std::int64_t uid = 0;
  Mode mode = Mode::exclusive;
  std::string reason;
  Millis waited{};
  std::optional<std::int64_t> slots;
  std::optional<std::string> node;
};

struct Event {
  std::int64_t seq = 0;
  EventKind kind = EventKind::unknown;
  std::string name;
  Token token = 0;
  std::string owner;
  std::int64_t uid = 0;
  WallTime at;
  std::string reason;
  std::optional<std::int64_t> by_uid;  ///< who asked, if not the hold's own uid
};

struct HaltInfo {
  std::string name;
  bool halted = true;
  Token token = 0;
  std::string owner;
  EventKind cause = EventKind::unknown;
  WallTime at;
  std::optional<std::string> node;
  std::optional<std::string> reason;
};

struct Error {
  Code code = Code::internal;
  std::string message;
  std::optional<std::string> name;
  std::optional<EventKind> cause;
  std::optional<Token> token;
  std::optional<std::string> owner;
  std::optional<WallTime> at;
  std::optional<Millis> ago;
  std::optional<Millis> remaining;
  std::optional<Millis> max_ttl;
  std::optional<std::vector<HoldInfo>> holds;
  std::optional<std::string> node;
  std::optional<std::string> reason;  ///< for a halt
  std::optional<bool> forced;         ///< for a hold that is releasing
  std::optional<bool> too_new;   ///< the agent does not know the method, or one of its parameters
  std::optional<bool> may_pass;  ///< the store refuses the agent for now, which ends no hold
  std::optional<bool> clocks_differ;  ///< in a fleet; a plain release works all the same
};

struct Pong {
  std::string version;
  std::int64_t protocol = protocol_version;
  // From a fleet agent.
  std::optional<std::string> node_id;
  std::optional<std::string> node;
};

struct LockStatus {
  std::string name;
  std::vector<HoldInfo> holds;
  std::vector<WaiterInfo> waiters;
  // How many were left out, if any were.
  std::optional<std::int64_t> more_holds;
  std::optional<std::int64_t> more_waiters;

  std::size_t hold_count() const { return holds.size() + more_holds.value_or(0); }
  std::size_t waiter_count() const { return waiters.size() + more_waiters.value_or(0); }
};

struct Named {
  std::optional<std::string> name;
  std::optional<Millis> remaining;  ///< from wait, for a hold that was shortened
};

/// Where the next page starts; empty, and nil on the wire, after the last.
struct Cursor {
  std::string text;
};

struct HoldPage {
  std::vector<HoldInfo> holds;
  std::vector<HaltInfo> halted;
  Cursor cursor;
  std::optional<std::vector<std::string>> damaged;  ///< a message for each lock that was left out
};

/// A text on the fleet's board. The agent adds all the other fields.
struct Note {
  std::string id;
  std::string part;
  std::string text;
  std::string node;
  std::int64_t uid = 0;
  Millis age{};
  std::optional<Millis> remaining;
  std::optional<bool> silent;     ///< for a note that has to be posted again and again
  std::optional<bool> changed;    ///< from post
  std::optional<bool> of_a_node;  ///< it belongs to a Node of Kubernetes, and is deleted with that
};

struct NotePage {
  std::vector<Note> notes;
  Cursor cursor;
};

struct EventPage {
  std::vector<Event> events;
  Cursor cursor;
};

struct Stats {
  std::int64_t holds = 0;
  std::int64_t waiters = 0;
  std::int64_t halted = 0;
  Millis oldest_hold{};
  std::int64_t connections = 0;
  std::int64_t grants = 0;
  std::int64_t releases = 0;
  std::int64_t expiries = 0;
  std::int64_t revocations = 0;
  std::int64_t clock_steps = 0;
  std::int64_t storage_errors = 0;
  std::int64_t commits = 0;
  std::int64_t commit_us = 0;
  std::vector<std::int64_t> commits_within;  ///< cumulative, by commit_bounds
  std::optional<bool> fleet;                 ///< set by a fleet's agent
  std::optional<std::int64_t> store_bytes;   ///< in a fleet: the size of the shared store
  std::optional<std::int64_t> store_quota_bytes;
  std::optional<std::vector<std::string>> store_warnings;
};

constexpr std::array<Micros, 7> commit_bounds{250us, 1ms, 4ms, 16ms, 64ms, 250ms, 1s};

/// A std::variant that is copied, moved and destroyed by code in messages.cpp. Every file that
/// touches a message would otherwise compile that code again.
template <class... T>
struct OneOf : std::variant<T...> {
  using Variant = std::variant<T...>;
  using Variant::Variant;
  OneOf();
  OneOf(const OneOf&);
  OneOf(OneOf&&) noexcept;
  OneOf& operator=(const OneOf&);
  OneOf& operator=(OneOf&&) noexcept;
  ~OneOf();
};

using Result =
    OneOf<Error, Pong, HoldInfo, LockStatus, Named, HoldPage, EventPage, Stats, Note, NotePage>;

// Requests
//
// Each one names its method, its scope and its answer. A request that lacks one of those, its
// fields(), its check() or a handler in either backend does not compile.

enum class Scope : std::uint8_t {
  read_lock,    ///< the rules decide it, on the one lock that it names
  change_lock,  ///< likewise, and it asks for something to be stored
  scan,         ///< it looks at many locks or events
  agent,        ///< the agent answers it without looking at a lock
  board,        ///< it is about the notes that a fleet shares
};

template <class R>
concept AboutOneLock = R::scope == Scope::read_lock || R::scope == Scope::change_lock;
template <class R>
concept AboutNoLock = !AboutOneLock<R>;
template <class R>
concept AboutNotes = R::scope == Scope::board;

/// Which hold is meant: by token, by the caller's owner, or (for status and wait) any.
struct Selector {
  std::optional<Token> token;
  std::optional<std::string> owner;
  std::optional<std::string> on_behalf_of;  ///< as in Acquire

  bool any() const { return !token && !owner; }
};

struct Ping {
  static constexpr std::string_view method = "ping";
  static constexpr Scope scope = Scope::agent;
  using Answer = Pong;
};

struct Acquire {
  static constexpr std::string_view method = "acquire";
  static constexpr Scope scope = Scope::change_lock;
  using Answer = HoldInfo;
  std::string name;
  std::string owner;
  std::optional<Millis> ttl;
  std::string reason;
  Millis wait{0};
  std::optional<Mode> mode;
  std::optional<std::int64_t> slots;
  std::optional<Millis> max_hold;
  std::optional<std::int64_t> pid;
  bool this_boot = false;
  OnExpiry on_expiry = OnExpiry::free;
  std::optional<bool> this_boot_until_release;
  std::optional<Token> within;     ///< the caller's shared hold, beside which this one is granted
  std::optional<Millis> cooldown;  ///< refuse unless the hold could be kept for this long

  /// In a fleet: a machine without an agent. Its holds are the same through every agent.
  std::optional<std::string> on_behalf_of;
  /// Take nothing. Answer with the refusal or the terms that the request would get on a free lock.
  std::optional<bool> dry_run;
  /// A forced release halts the lock, in the same step.
  std::optional<bool> halt_if_forced;
  /// The time that the holder needs to stop its work. It is the default delay of a forced release.
  std::optional<Millis> grace;

  Mode wanted_mode() const { return mode.value_or(slots ? Mode::slots : Mode::exclusive); }
};

struct Renew {
  static constexpr std::string_view method = "renew";
  static constexpr Scope scope = Scope::change_lock;
  using Answer = HoldInfo;
  std::string name;
  Selector which;
  std::optional<Millis> ttl;
  // These replace the terms of the grant.
  std::optional<OnExpiry> on_expiry;
  std::optional<bool> halt_if_forced;
};

struct Release {
  static constexpr std::string_view method = "release";
  static constexpr Scope scope = Scope::change_lock;
  using Answer = HoldInfo;
  std::string name;
  Selector which;
  bool force = false;
  std::optional<Millis> after;  ///< the default is 0, or with `force` the hold's grace
  std::string reason;
  std::optional<bool> halt;
  std::optional<Millis> cooldown;    ///< like `after`, but counted from the grant
  std::optional<bool> keep_delay;    ///< leave a hold alone if its holder has delayed its release
  std::optional<bool> halt_if_gone;  ///< with `halt`: halt the lock even if the hold has ended

  bool asks_for_delay() const { return after > 0ms || cooldown; }
};

struct Status {
  static constexpr std::string_view method = "status";
  static constexpr Scope scope = Scope::read_lock;
  using Answer = LockStatus;
  std::string name;
  Selector which;
};

struct Wait {
  static constexpr std::string_view method = "wait";
  static constexpr Scope scope = Scope::read_lock;
  using Answer = Named;
  std::string name;
  Millis wait = wait_forever;
  std::optional<Token> token;        ///< wait only until this hold cannot be renewed any more
  std::optional<bool> or_shortened;  ///< or until a renewal has made its deadline earlier
  std::optional<bool> until_ended;   ///< or else wait on while the hold is releasing
};

struct Resume {
  static constexpr std::string_view method = "resume";
  static constexpr Scope scope = Scope::change_lock;
  using Answer = Named;
  std::string name;
  std::optional<Token> token;
};

struct List {
  static constexpr std::string_view method = "list";
  static constexpr Scope scope = Scope::scan;
  using Answer = HoldPage;
  std::string prefix;
  std::optional<std::int64_t> limit;
  Cursor cursor;
};

struct History {
  static constexpr std::string_view method = "history";
  static constexpr Scope scope = Scope::scan;
  using Answer = EventPage;
  std::optional<std::string> name;
  std::optional<std::int64_t> limit;
  std::optional<std::int64_t> last;
  Cursor cursor;
};

struct Watch {
  static constexpr std::string_view method = "watch";
  static constexpr Scope scope = Scope::agent;
  using Answer = Named;
  std::optional<std::string> name;
};

struct GetStats {
  static constexpr std::string_view method = "stats";
  static constexpr Scope scope = Scope::scan;
  using Answer = Stats;
};

struct Post {
  static constexpr std::string_view method = "post";
  static constexpr Scope scope = Scope::board;
  using Answer = Note;
  std::string topic;
  std::optional<std::string> id;  ///< by default, that of the agent's node
  std::string part;
  std::string text;
  std::optional<Millis> ttl;
  std::optional<Millis> silent_after;
  bool unless_longer = false;  ///< keep a note that has more time left
};

/// Removes one part of an id, or else every part.
struct Unpost {
  static constexpr std::string_view method = "unpost";
  static constexpr Scope scope = Scope::board;
  using Answer = Named;
  std::string topic;
  std::string id;
  std::optional<std::string> part;
};

struct ReadNotes {
  static constexpr std::string_view method = "notes";
  static constexpr Scope scope = Scope::board;
  using Answer = NotePage;
  std::string topic;
  Cursor cursor;
  std::optional<std::string> id;  ///< read only the parts of this id
};

/// Waits until the notes are no longer those of `version`. The answer's name is their version.
struct AwaitNotes {
  static constexpr std::string_view method = "await_notes";
  static constexpr Scope scope = Scope::board;
  using Answer = Named;
  std::string topic;
  std::optional<std::string> id;
  std::string version;
  Millis wait{};
};

/// The answer has the name if the store is Kubernetes, and has no such Node.
struct MissingNode {
  static constexpr std::string_view method = "missing_node";
  static constexpr Scope scope = Scope::board;
  using Answer = Named;
  std::string node;
};

using Request = OneOf<Ping, Acquire, Renew, Release, Status, Wait, Resume, List, History, Watch,
                      GetStats, Post, Unpost, ReadNotes, AwaitNotes, MissingNode>;

Scope scope_of(const Request& request);
Result empty_answer_to(const Request& request);

/// The lock that a request is decided on; null if it is about no single lock.
const std::string* lock_name(const Request& request);

/// The machine that a request acts for, if it names one.
std::optional<std::string> on_behalf_of(const Request& request);

/// How long a request may wait; null if it is not of a kind that can.
template <class R>
auto* wait_of(R& request) {
  if (auto* notes = std::get_if<AwaitNotes>(&request)) return &notes->wait;
  auto* acquire = std::get_if<Acquire>(&request);
  auto* wait = std::get_if<Wait>(&request);
  return acquire != nullptr ? &acquire->wait : wait != nullptr ? &wait->wait : nullptr;
}

/// Checks what needs no state: texts, ranges, and options that exclude each other.
/// Throws Failure with `invalid` or `limit`.
void validate(const Request& request);

/// T, const or not. One fields() function then serves both for reading a struct and for filling it.
template <class M, class T>
concept Is = std::same_as<std::remove_const_t<M>, T>;

/// Makes a visitor out of lambdas.
template <class... F>
struct Overloaded : F... {
  using F::operator()...;
};
template <class... F>
Overloaded(F...) -> Overloaded<F...>;

}  // namespace nodelock
