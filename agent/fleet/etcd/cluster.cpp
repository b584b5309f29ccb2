#include "agent/fleet/etcd/cluster.h"

#include <algorithm>
#include <utility>

#include "protocol/base/text.h"

namespace nodelock::fleet {

Cluster::Cluster(std::vector<std::string> urls) : given_(std::move(urls)) {
  for (const std::string& url : given_) endpoints_[url];
}

void Cluster::learn_from(const std::string& url, kv::Reply& reply, BootTime sent, BootTime now) {
  Endpoint& endpoint = endpoints_[url];
  endpoint.tried = true;
  if (!reply.fault) {
    endpoint.answering = true;
    const bool same_member = std::exchange(endpoint.member_id, reply.member_id) == reply.member_id;
    endpoint.cluster_id = reply.cluster_id;
    if (hides_members_) reply.voters = members_by_url();
    if (!reply.voters.empty()) endpoint.voters = reply.voters;
    if (reply.date) {
      const Reading fresh = Reading::of(*reply.date, sent, now);
      endpoint.reading = endpoint.reading && same_member ? fresh.given(*endpoint.reading) : fresh;
    }
  }
  if (id_.empty()) choose_cluster();
  if (!reply.fault && !id_.empty() && reply.cluster_id != id_) {
    reply = {.fault = kv::Fault{.message = format("it belongs to the cluster {}, and not to {}",
                                                  reply.cluster_id, id_)}};
  }
  if (!reply.fault && !id_.empty() && !reply.voters.empty()) voters_ = reply.voters;
  if (reply.fault) trouble_ = printable(format("{}: {}", url, reply.fault->message));
  // Some versions of etcd list their members without a login.
  if (reply.fault || reply.voters.empty())
    trouble_is_with_password_ = reply.fault && reply.fault->about_password;
  trouble_is_with_certificates_ = reply.fault && reply.fault->about_certificates;

  const bool unreachable = reply.fault && reply.fault->kind == kv::Fault::Kind::unknown;
  if (unreachable) endpoint.answering = false;
  if (current_.empty() || (unreachable && url == current_) || !is_member(current_)) move_on();
}

/// The right cluster is the one that most of the given URLs lead to. When members are down or were
/// replaced, it is the only one that answers, unless that is too small for so many URLs.
void Cluster::choose_cluster() {
  std::map<std::string, std::vector<const Endpoint*>> clusters;
  bool all_tried = true;
  for (const std::string& url : given_) {
    const Endpoint& endpoint = endpoints_.at(url);
    all_tried = all_tried && endpoint.tried;
    if (!endpoint.voters.empty()) clusters[endpoint.cluster_id].push_back(&endpoint);
  }
  const std::size_t answered = clusters.size();
  std::erase_if(clusters, [&](const auto& cluster) {
    const std::size_t twice_its_size =
        2 * std::max(cluster.second.size(), cluster.second.front()->voters.size());
    return twice_its_size < given_.size() + (answered > 1 ? 1 : 0);
  });
  for (const auto& [id, members] : clusters) {
    if (2 * members.size() <= given_.size() && !(all_tried && clusters.size() == 1)) continue;
    id_ = id;
    voters_ = members.front()->voters;
  }
  if (id_.empty() && all_tried && answered > 0)
    trouble_ = "too few of the URLs lead to one and the same cluster";
}

bool Cluster::is_member(const std::string& url) const {
  const auto found = endpoints_.find(url);
  return found != endpoints_.end() && !id_.empty() && found->second.cluster_id == id_;
}

/// An advertised URL is used for more than the time only if one of the given URLs is out of date.
void Cluster::move_on() {
  const bool outdated = std::any_of(given_.begin(), given_.end(), [&](const std::string& url) {
    const Endpoint& endpoint = endpoints_.at(url);
    return endpoint.tried &&
           std::none_of(voters_.begin(), voters_.end(),
                        [&](const kv::Member& voter) { return voter.id == endpoint.member_id; });
  });
  std::vector<std::string> order = outdated ? urls() : given_;
  if (const auto at = std::find(order.begin(), order.end(), current_); at != order.end()) {
    std::rotate(order.begin(), at + 1, order.end());
  }
  std::erase_if(order, [&](const std::string& url) { return !is_member(url); });
  std::stable_partition(order.begin(), order.end(),
                        [&](const std::string& url) { return endpoints_.at(url).answering; });
  current_ = order.empty() ? "" : order.front();
}

/// A member is asked where it advertises itself only if the given URLs are not enough, and if none
/// of them has ever led to it.
std::vector<std::string> Cluster::urls() const {
  std::vector<std::string> all = given_;
  std::size_t answering = 0;
  for (const std::string& url : given_) {
    if (!endpoints_.at(url).tried) return all;
    answering += is_member(url) && endpoints_.at(url).answering ? 1 : 0;
  }
  if (given_.size() >= voters_.size() && 2 * answering > voters_.size()) return all;

  const std::string scheme = given_.front().substr(0, given_.front().find(':') + 1);
  for (const kv::Member& voter : voters_) {
    if (std::any_of(given_.begin(), given_.end(), [&](const std::string& url) {
          return endpoints_.at(url).member_id == voter.id;
        }))
      continue;
    for (const std::string& url : voter.urls) {
      if (url.starts_with(scheme) && std::find(all.begin(), all.end(), url) == all.end())
        all.push_back(url);
    }
  }
  return all;
}

BootTime Cluster::heard_at(const std::string& url) const {
  const auto found = endpoints_.find(url);
  return found != endpoints_.end() && found->second.reading ? found->second.reading->at
                                                            : BootTime{-1h};
}

std::vector<Reading> Cluster::readings() const {
  std::vector<Reading> all;
  for (const kv::Member& voter : voters_) {
    const Reading* latest = nullptr;
    for (const auto& [url, endpoint] : endpoints_) {
      if (endpoint.member_id != voter.id || endpoint.cluster_id != id_ || !endpoint.reading)
        continue;
      if (latest == nullptr || endpoint.reading->at > latest->at) latest = &*endpoint.reading;
    }
    if (latest != nullptr) all.push_back(*latest);
  }
  return all;
}

/// A URL that has not answered yet stands for a member of its own.
std::vector<kv::Member> Cluster::members_by_url() const {
  std::vector<kv::Member> members;
  for (const std::string& url : given_) {
    const std::string& id = endpoints_.at(url).member_id;
    const auto is_same = [&](const kv::Member& member) { return member.id == id; };
    if (std::none_of(members.begin(), members.end(), is_same))
      members.push_back({id.empty() ? url : id});
  }
  return members;
}

Error Cluster::unavailable(bool lacks_time, BootTime now) const {
  if (trouble_is_with_password_) {
    return {.code = Code::denied,
            .message = format("etcd refuses this agent's password ({}); join again with a current "
                              "file, or mend etcd-credentials",
                              trouble_),
            .may_pass = true};
  }
  if (trouble_is_with_certificates_)
    return {Code::unavailable, "a certificate keeps this agent from etcd: " + trouble_};
  auto recent = readings();
  std::erase_if(recent, [&](const Reading& reading) { return !is_usable(reading, now); });
  if (!lacks_time || recent.empty())
    return {Code::unavailable, "no answer from a quorum of etcd: " + trouble_};
  if (2 * recent.size() <= voters_.size()) {
    return {Code::unavailable, format("only {} of etcd's {} members have answered in time: {}",
                                      recent.size(), voters_.size(), trouble_)};
  }
  return {Code::unavailable, format("no majority of etcd's {} members is known to agree on the "
                                    "time ({} have been heard); check their clocks",
                                    voters_.size(), recent.size())};
}

}  // namespace nodelock::fleet
