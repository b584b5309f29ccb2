// The calls to etcd that are under way. It sends nothing itself: it lists what is to be sent or
// broken off, and is given the replies.
#pragma once

#include <functional>
#include <map>
#include <utility>

#include "agent/fleet/etcd/cluster.h"

namespace nodelock::fleet {

using CallId = std::uint64_t;

/// Whoever sends a call must give it a reply, if only a fault, within this time.
constexpr Millis call_timeout = 1500ms;

struct Outgoing {
  CallId id = 0;
  std::string url;
  kv::Query query;
};

class Link;

/// Breaks its call off when it is destroyed or replaced. A write may be applied all the same.
class Call {
 public:
  Call() = default;
  Call(Link& link, CallId id) : link_(&link), id_(id) {}
  Call(Call&& other) noexcept { *this = std::move(other); }
  Call& operator=(Call&& other) noexcept;
  ~Call();

  /// Returns whether a reply may still come.
  explicit operator bool() const;

 private:
  Link* link_ = nullptr;
  CallId id_ = 0;
};

class Link {
 public:
  using Handler = std::function<void(const kv::Reply&)>;

  explicit Link(Cluster& cluster) : cluster_(cluster) {}

  struct Route {
    std::string url;      ///< without one, the call waits until there is a member to send it to
    bool urgent = false;  ///< it waits only behind other urgent calls
  };

  /// `handler` gets one reply; for a watch, every reply up to the first fault.
  [[nodiscard]] Call start(kv::Query query, Handler handler, Route route);
  [[nodiscard]] Call start(kv::Query query, Handler handler) {
    return start(std::move(query), std::move(handler), {"", true});
  }
  void receive(CallId id, kv::Reply reply, BootTime now);

  /// Returns whether a call waits because no member is known.
  bool is_stuck() const { return cluster_.current().empty() && !unsent_.empty(); }
  std::vector<Outgoing> take_outgoing(BootTime now);
  std::vector<CallId> take_broken_off() { return std::exchange(broken_off_, {}); }
  /// Returns how often etcd has been seen to go back to an earlier revision, as after a restore.
  std::int64_t restores() const { return restores_; }
  std::int64_t failures() const { return failures_; }

 private:
  friend class Call;

  struct Open {
    kv::Query query;
    Handler handler;
    std::string url;
    bool follows_current = false;
    bool urgent = false;
    kv::Revision known_revision = 0;  ///< the highest that had been seen when it was sent
    CallId sent_as = 0;               ///< 0 while it is not on its way
    BootTime sent_at;
    std::optional<kv::Reply> gathered;  ///< of a read that goes range by range
  };

  void break_off(CallId id);
  bool continues(Open& open, kv::Reply& reply, BootTime now);
  void check_revision(const Open& open, const kv::Reply& reply);
  void end_watches();

  Cluster& cluster_;
  CallId last_id_ = 0;
  std::map<CallId, Open> open_;
  std::map<CallId, CallId> on_the_way_;  ///< the call that each sending belongs to
  std::vector<CallId> unsent_;
  std::vector<CallId> broken_off_;
  BootTime over_quota_until_;
  std::int64_t failures_ = 0;
  kv::Revision highest_revision_ = 0;
  std::int64_t restores_ = 0;
};

}  // namespace nodelock::fleet
