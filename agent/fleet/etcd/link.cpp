#include "agent/fleet/etcd/link.h"

#include <algorithm>
#include <array>

namespace nodelock::fleet {
namespace {

/// This many urgent calls may be on their way, and as many others.
constexpr int most_at_once = 16;

bool is_watch(const kv::Query& query) { return std::holds_alternative<kv::Watch>(query); }

}  // namespace

Call& Call::operator=(Call&& other) noexcept {
  if (link_ != nullptr) link_->break_off(id_);
  link_ = std::exchange(other.link_, nullptr);
  id_ = other.id_;
  return *this;
}

Call::~Call() {
  if (link_ != nullptr) link_->break_off(id_);
}

Call::operator bool() const { return link_ != nullptr && link_->open_.contains(id_); }

Call Link::start(kv::Query query, Handler handler, Route route) {
  const bool follows_current = route.url.empty();
  open_[++last_id_] = {std::move(query), std::move(handler), std::move(route.url), follows_current,
                       route.urgent};
  unsent_.push_back(last_id_);
  return {*this, last_id_};
}

void Link::break_off(CallId id) {
  const auto gone = open_.extract(id);
  if (gone.empty()) return;
  std::erase(unsent_, id);
  if (on_the_way_.erase(gone.mapped().sent_as) > 0) broken_off_.push_back(gone.mapped().sent_as);
}

std::vector<Outgoing> Link::take_outgoing(BootTime now) {
  std::vector<Outgoing> outgoing;
  if (unsent_.empty()) return outgoing;
  std::array<int, 2> busy{};
  for (const auto& [sent_as, id] : on_the_way_) {
    const Open& open = open_.at(id);
    busy.at(open.urgent ? 1 : 0) += is_watch(open.query) ? 0 : 1;
  }
  std::erase_if(unsent_, [&](CallId id) {
    Open& open = open_.at(id);
    if (open.follows_current) {
      open.url = cluster_.current();
      if (open.url.empty() ||
          (!is_watch(open.query) && busy.at(open.urgent ? 1 : 0)++ >= most_at_once))
        return false;
    }
    open.sent_as = ++last_id_;
    open.sent_at = now;
    open.known_revision = highest_revision_;
    on_the_way_[open.sent_as] = id;
    kv::Query& query = outgoing.emplace_back(Outgoing{open.sent_as, open.url, open.query}).query;
    if (auto* read = std::get_if<kv::Read>(&query);
        read != nullptr && (open.gathered || now < over_quota_until_)) {
      if (!open.gathered) open.gathered.emplace();
      kv::Range next = read->ranges.at(open.gathered->ranges.size());
      next.revision = open.gathered->revision;
      read->ranges = {next};
    }
    return true;
  });
  return outgoing;
}

/// Over its quota, etcd refuses every transaction, even one that only reads. A read of several
/// ranges then asks for each alone, at the revision of the first. Returns whether more is to come.
bool Link::continues(Open& open, kv::Reply& reply, BootTime now) {
  const auto* read = std::get_if<kv::Read>(&open.query);
  if (reply.fault && reply.fault->over_quota) over_quota_until_ = now + 30s;
  if (read == nullptr) return false;
  if (reply.fault) return reply.fault->over_quota && !open.gathered;
  if (!open.gathered || reply.ranges.size() != 1) return false;

  if (open.gathered->revision == 0) open.gathered->revision = reply.revision;
  open.gathered->ranges.push_back(std::move(reply.ranges.front()));
  if (open.gathered->ranges.size() < read->ranges.size()) return true;
  reply = std::move(*open.gathered);
  return false;
}

void Link::receive(CallId id, kv::Reply reply, BootTime now) {
  const auto sending = on_the_way_.find(id);
  if (sending == on_the_way_.end()) return;
  const CallId call = sending->second;
  Open& open = open_.at(call);
  const std::string current = cluster_.current();
  cluster_.learn_from(open.url, reply, open.sent_at, now);
  const bool member_failed =
      open.url == current && reply.fault && reply.fault->kind == kv::Fault::Kind::unknown;
  failures_ += member_failed ? 1 : 0;

  check_revision(open, reply);
  const Handler handler = open.handler;
  if (is_watch(open.query)) {
    if (reply.fault) break_off(call);
  } else {
    on_the_way_.erase(sending);
    if (continues(open, reply, now)) return unsent_.push_back(call);
    const auto* read = std::get_if<kv::Read>(&open.query);
    if (read != nullptr && !reply.fault && reply.ranges.size() != read->ranges.size())
      reply.fault = {.message = "its reply is incomplete"};
    open_.erase(call);
  }
  handler(reply);
  if (member_failed) end_watches();
}

/// A read or a swap sees everything that was seen before it was sent, unless etcd has lost that.
void Link::check_revision(const Open& open, const kv::Reply& reply) {
  const bool is_latest =
      std::holds_alternative<kv::Read>(open.query) || std::holds_alternative<kv::Swap>(open.query);
  if (reply.fault || !is_latest) return;
  if (reply.revision < open.known_revision) {
    ++restores_;
    highest_revision_ = 0;
    for (auto& [id, other] : open_) other.known_revision = 0;
  }
  highest_revision_ = std::max(highest_revision_, reply.revision);
}

/// A member that has failed another call may be frozen, and then its watches are silent.
void Link::end_watches() {
  for (const auto& [sent_as, call] : std::map(on_the_way_)) {
    const auto open = open_.find(call);
    if (open == open_.end() || !is_watch(open->second.query)) continue;
    const Handler handler = open->second.handler;
    break_off(call);
    handler({.fault = kv::Fault{.message = "the member has failed"}});
  }
}

}  // namespace nodelock::fleet
