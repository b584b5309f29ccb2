// What this agent knows of etcd: which cluster is the right one, where its members are, which of
// them is in use, and what their clocks say.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/fleet/etcd/kv.h"
#include "agent/fleet/time/agreement.h"

namespace nodelock::fleet {

class Cluster {
 public:
  explicit Cluster(std::vector<std::string> urls);

  /// Learns from a reply. One from another cluster is turned into a fault.
  void learn_from(const std::string& url, kv::Reply& reply, BootTime sent, BootTime now);

  /// Where calls go; empty until a member of the right cluster has answered.
  const std::string& current() const { return current_; }
  /// The URLs that are worth asking for the time and the members.
  std::vector<std::string> urls() const;
  /// Returns when `url` last told the time.
  BootTime heard_at(const std::string& url) const;
  std::optional<Reading> time(BootTime now) const { return agree(readings(), voters_.size(), now); }

  /// What last went wrong with a call.
  const std::string& trouble() const { return trouble_; }
  /// Says why etcd, or the time, cannot be had.
  Error unavailable(bool lacks_time, BootTime now) const;

  /// Some versions of etcd list their members only to root. Each given URL then counts as a member.
  void do_without_member_list() { hides_members_ = true; }
  bool hides_members() const { return hides_members_; }

 private:
  struct Endpoint {
    bool tried = false;
    bool answering = false;
    std::string cluster_id;
    std::string member_id;
    std::vector<kv::Member> voters;
    std::optional<Reading> reading;
  };

  void choose_cluster();
  void move_on();
  bool is_member(const std::string& url) const;
  std::vector<Reading> readings() const;
  std::vector<kv::Member> members_by_url() const;

  std::vector<std::string> given_;
  std::map<std::string, Endpoint> endpoints_;
  std::string id_;
  std::vector<kv::Member> voters_;
  std::string current_;
  bool hides_members_ = false;
  bool trouble_is_with_certificates_ = false;
  bool trouble_is_with_password_ = false;
  std::string trouble_ = "it has not answered yet";
};

}  // namespace nodelock::fleet
