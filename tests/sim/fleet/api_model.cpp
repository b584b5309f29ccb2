#include "tests/sim/fleet/api_model.h"

#include <algorithm>

#include "protocol/base/messages.h"

namespace nodelock::sim {

kube::Reply ApiModel::apply(const kube::Query& query) {
  return std::visit(
      Overloaded{[&](const kube::Get& get) {
                   return leases_.contains(get.name) ? kube::Reply{200, "", {leases_.at(get.name)}}
                                                     : kube::Reply{404};
                 },
                 [&](const kube::Create& create) {
                   kube::Lease lease = create.lease;
                   lease.uid = "uid" + std::to_string(version_);
                   return leases_.contains(lease.name) ? kube::Reply{409} : store(lease, 201);
                 },
                 [&](const kube::Replace& change) { return replace(change.lease); },
                 [&](const kube::Annotate& change) {
                   if (!leases_.contains(change.name)) return kube::Reply{404};
                   kube::Lease lease = leases_.at(change.name);
                   for (const auto& [key, value] : change.annotations)
                     lease.annotations[key] = value;
                   return store(lease, 200);
                 },
                 [&](const kube::Delete& removal) { return remove(removal); },
                 [&](const kube::Select& query_by_labels) { return select(query_by_labels); },
                 [](const auto&) { return kube::Reply{404}; }},
      query);
}

/// A write that changes nothing keeps the version.
kube::Reply ApiModel::store(kube::Lease lease, int status) {
  constexpr std::size_t most_bytes = 256 << 10;
  std::size_t bytes = 0;
  for (const auto& [key, value] : lease.annotations) bytes += key.size() + value.size();
  if (bytes > most_bytes) return {422, "Too long"};
  if (lease.renewed) lease.renewed = std::chrono::floor<std::chrono::seconds>(*lease.renewed);

  kube::Lease& stored = leases_[lease.name];
  const auto contents = [](const kube::Lease& each) {
    return std::tie(each.uid, each.labels, each.annotations, each.holder, each.renewed);
  };
  if (contents(stored) != contents(lease)) {
    stored = std::move(lease);
    stored.version = std::to_string(++version_);
    announce({200, "", {stored}});
  }
  return {status, "", {stored}};
}

kube::Reply ApiModel::replace(const kube::Lease& lease) {
  const auto found = leases_.find(lease.name);
  if (found == leases_.end() || found->second.uid != lease.uid ||
      found->second.version != lease.version)
    return {409};
  return store(lease, 200);
}

kube::Reply ApiModel::remove(const kube::Delete& removal) {
  const auto found = leases_.find(removal.name);
  if (found == leases_.end()) return {404};
  if (found->second.uid != removal.uid || found->second.version != removal.version) return {409};
  found->second.version = std::to_string(++version_);
  announce({.status = 200, .leases = {found->second}, .is_deletion = true});
  leases_.erase(found);
  return {200, "", {{}}};
}

void ApiModel::announce(const kube::Reply& event) {
  constexpr std::size_t most_kept = 200;
  last_events_.push_back(event);
  if (last_events_.size() > most_kept) last_events_.pop_front();
  on_change(event);
}

std::vector<kube::Reply> ApiModel::first_events(const kube::Follow& watch) {
  if (!watch.name.empty()) {
    const kube::Reply present = apply(kube::Get{watch.name});
    return present.is_good() ? std::vector{present} : std::vector<kube::Reply>();
  }
  const std::int64_t missed = version_ - std::stoll(watch.version);
  if (missed > std::ssize(last_events_)) return {{410}};
  std::vector<kube::Reply> events(last_events_.end() - missed, last_events_.end());
  std::erase_if(events, [&](const kube::Reply& event) {
    return !std::ranges::includes(event.leases.at(0).labels, watch.labels);
  });
  return events;
}

kube::Reply ApiModel::select(const kube::Select& select) const {
  kube::Reply reply{.status = 200, .version = std::to_string(version_)};
  for (const auto& [name, lease] : leases_) {
    if (std::includes(lease.labels.begin(), lease.labels.end(), select.labels.begin(),
                      select.labels.end()))
      reply.leases.push_back(lease);
  }
  return reply;
}

}  // namespace nodelock::sim
