#include "agent/fleet/kubernetes/server_link.h"

#include "protocol/base/text.h"

namespace nodelock::fleet::kube {
namespace {

bool is_over_quota(const Reply& reply) {
  return reply.status == 403 && reply.message.find("exceeded quota") != std::string::npos;
}

}  // namespace

void ServerLink::Call::start(Query query) {
  close();
  id_ = link_.start(std::move(query));
}

void ServerLink::Call::close() {
  const CallId id = std::exchange(id_, 0);
  if (link_.open_.erase(id) == 0) return;
  if (std::erase_if(link_.waiting_, [&](const Outgoing& call) { return call.id == id; }) == 0)
    link_.broken_off_.push_back(id);
}

std::optional<Reply> ServerLink::Call::take() {
  if (id_ == 0 || link_.open_.at(id_).replies.empty()) return std::nullopt;
  Open& open = link_.open_.at(id_);
  Reply reply = std::move(open.replies.front());
  open.replies.pop_front();
  if (!open.is_watch || !reply.is_good()) close();
  return reply;
}

CallId ServerLink::start(Query query) {
  open_[++last_id_] = {query.index(), std::holds_alternative<Follow>(query)};
  waiting_.push_back({last_id_, std::move(query)});
  return last_id_;
}

std::vector<Outgoing> ServerLink::take_outgoing(BootTime now) {
  if (now < paused_until_) return {};
  for (const Outgoing& call : waiting_) open_.at(call.id).sent = now;
  return std::exchange(waiting_, {});
}

bool ServerLink::may_be_starting(const Open& open, const Reply& reply, BootTime now) {
  const bool is_forbidden = reply.status == 403 && !is_over_quota(reply);
  if (reply.is_good() || reply.is_conflict()) allowed_kinds_.insert(open.kind);
  if (reply.status == 0 || (is_forbidden && allowed_kinds_.erase(open.kind) > 0))
    may_start_until_ = now + 1min;
  return is_forbidden && now < may_start_until_;
}

void ServerLink::receive(CallId id, Reply reply, BootTime now) {
  constexpr Millis longest_pause = 5s;
  const auto found = open_.find(id);
  if (found == open_.end()) return;
  Open& open = found->second;
  if (reply.date && !open.is_watch) clocks.hear(Reading::of(*reply.date, open.sent, now));
  if (may_be_starting(open, reply, now)) reply.status = 0;
  if (reply.status == 429)
    paused_until_ = now + std::clamp<Millis>(reply.retry_after, 100ms, longest_pause);

  // The server ends watches by itself, and lets old versions expire.
  const bool is_usual = reply.is_good() || reply.is_conflict() || reply.status == 410 ||
                        (open.is_watch && reply.status == 0);
  if (reply.is_good() && !open.is_watch && std::exchange(is_away_, false)) back_at_ = now;
  if (!is_usual && !refusal_in(reply) && !std::exchange(is_away_, true)) away_since_ = now;
  if (!is_usual) {
    ++failures_;
    trouble_ = printable(reply.status == 0 ? reply.message
                                           : format("{} (HTTP {})", reply.message, reply.status));
  }
  open.replies.push_back(std::move(reply));
  if (!open.is_awaited) open_.erase(found);
}

std::optional<Error> refusal_in(const Reply& reply) {
  const auto because = [&](Code code, std::string_view what) {
    return Error{code, printable(format("{}: {}", what, reply.message))};
  };
  if (is_over_quota(reply)) return because(Code::limit, "the namespace's quota is full");
  if (reply.status == 403) {
    // The server's message names the verb.
    Error denial =
        because(Code::denied, "the fleet agent's role in Kubernetes does not allow this");
    denial.may_pass = true;
    return denial;
  }
  if (reply.status == 413 ||
      (reply.status == 422 && reply.message.find("oo long") != std::string::npos))
    return because(Code::limit, "this is too large for an object of Kubernetes");
  if (reply.status == 400 || reply.status == 422)
    return because(Code::storage, "the API server has refused a write");
  return std::nullopt;
}

}  // namespace nodelock::fleet::kube
