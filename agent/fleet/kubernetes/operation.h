// One call of the core, as the series of calls to the API server that it takes.
#pragma once

#include <memory>
#include <random>

#include "agent/fleet/kubernetes/bell.h"
#include "agent/fleet/kubernetes/objects.h"
#include "agent/fleet/kubernetes/tokens.h"

namespace nodelock::fleet::kube {

/// What this agent last saw of a lock. Versions are opaque, so the lock counts its own changes.
struct SeenLock {
  Lease lease;
  Sequence epoch = 0;  ///< rises with each new object, and when the object is gone
  /// The tokens that have been claimed for the present record, for a swap that is sent again.
  std::string claimed_for;
  std::string rung_for;
  BootTime rung_at;

  Sequence as_of(const Lease& version) const;
};

/// The notes of a topic, as of one version of the API server.
struct SeenNotes {
  Texts fingerprints;  ///< by the names of their Leases
  std::string as_of;
};

/// What all the operations of one agent share.
struct Shared {
  Shared(const core::Node& own, Token first_token)
      : node(own), tokens(link, first_token), bell(link, own), random(own.agent) {}

  /// Takes note of a lock, as the server has just shown it.
  void see(const std::string& name, const Lease& lease);
  /// Returns what makes a write differ from every other. One that changes nothing would not bar a
  /// late write, since it keeps the version.
  std::string new_mark() { return format("{:x}-{}", node.agent, ++marks); }
  WallTime rough_time() const { return link.clocks.rough(now); }

  core::Node node;
  BootTime now;
  ServerLink link;
  Tokens tokens;
  Bell bell;
  std::minstd_rand random;
  std::uint64_t marks = 0;
  Sequence epochs = 0;
  std::map<std::string, SeenLock> locks;
  std::map<std::string, Lease> own_rows;  ///< by their names, so that a heartbeat is one call
  std::map<Texts, SeenNotes> topics;      ///< by their labels, so that a new wait lists nothing
  std::optional<Owner> own_node;
  std::vector<std::string> warnings;
};

class Operation {
 public:
  explicit Operation(Shared& shared) : shared_(shared), call_(shared.link) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  /// Does what is due, and returns when to call this again.
  BootTime advance();
  std::optional<store::Reply> result;

 protected:
  virtual void on_reply(const Reply& reply) = 0;
  /// Called whenever no call is open and no pause lasts: at the start, and until it goes on.
  virtual void go_on() = 0;

  void ask(Query query) { call_.start(std::move(query)); }
  /// Lets go_on() wait for a random part of a pause that doubles each time.
  void back_off(Micros first, Micros longest);
  /// Adds a page to `found_`, and asks for the next. Returns whether it was the last.
  bool take_page(const Reply& reply, const Texts& labels);

  Shared& shared_;
  std::vector<Lease> found_;
  std::int64_t tries_ = 0;

 private:
  ServerLink::Call call_;
  BootTime paused_until_;
};

// lock_operations.cpp
std::unique_ptr<Operation> operation_for(Shared& shared, const store::Read& read);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::Swap& swap);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::List& list);
/// The record in `lease`, without the optional parts.
StoredLock stored_lock(const SeenLock& seen, const Lease& lease);

// note_operations.cpp
std::unique_ptr<Operation> operation_for(Shared& shared, const store::GetNote& get);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::PutNote& put);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::ListNotes& list);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::SweepNotes& sweep);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::AwaitNotes& await);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::FindNode& find);
std::unique_ptr<Operation> operation_for(Shared& shared, const store::Probe& probe);

/// Says why the server, or its time, cannot be had.
Error why_unavailable(const Shared& shared);

}  // namespace nodelock::fleet::kube
