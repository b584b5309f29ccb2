// The changes that take more than one request, or whose lost answer has to be told from a refusal.
#include "protocol/base/text.h"
#include "protocol/client/client.h"
#include "protocol/os/system.h"

namespace nodelock {
namespace {

/// Returns whether `reply` tells of an ending that an earlier copy of `request` brought about.
bool shows_own_release(const Reply& reply, const Release& request) {
  if (!reply.first_sent || !reply.is(Code::not_held)) return false;
  const Error& ended = *reply.error;
  return ended.cause == (request.force ? EventKind::revoked : EventKind::released) && ended.ago &&
         *ended.ago <= boot_now() - *reply.first_sent;
}

}  // namespace

std::vector<HoldInfo> Client::holds(const std::string& name, const Selector& which) {
  const Reply reply = call(Status{name, which});
  const bool outlast_a_halt = reply.error && reply.error->holds && !reply.error->holds->empty();
  if (!outlast_a_halt && !reply.get<LockStatus>().more_holds) return reply.get<LockStatus>().holds;

  // An answer to `status` shows only a page of them. The lock is the first that has its name as a
  // prefix.
  std::vector<HoldInfo> all;
  each_page(List{name}, [&](const HoldPage& page, const Reply&) {
    for (const HoldInfo& hold : page.holds) {
      if (hold.name != name) return false;
      all.push_back(hold);
    }
    return true;
  });
  if (all.empty()) throw Failure(Code::not_held, format("{} is free", name));
  return all;
}

Reply Client::release(Release request) {
  if (!request.which.token) {
    validate(request);
    Reply found = call(Status{request.name, request.which});
    if (found.error && found.error->clocks_differ != true) return found;
    if (!found.error) request.which = {.token = found.get<LockStatus>().holds.at(0).token};
  }
  Reply reply = call(request);
  if (!shows_own_release(reply, request)) return reply;
  reply.body =
      encode_result(HoldInfo{.name = request.name,
                             .token = request.which.token.value_or(reply.error->token.value_or(0)),
                             .owner = reply.error->owner.value_or(""),
                             .deadline = reply.error->at.value_or(WallTime{})});
  reply.error.reset();
  return reply;
}

Reply Client::resume(const std::string& name) {
  Reply state = call(Status{.name = name});
  if (!state.error || state.is(Code::not_held)) {
    return {.error = Error{.code = Code::not_held,
                           .message = format("{} is not halted", name),
                           .name = name,
                           .cause = EventKind::unknown}};
  }
  if (!state.is(Code::halted)) return state;

  Reply reply = call(Resume{name, state.error->token});
  if (reply.is(Code::not_held) && reply.first_sent) return {.body = encode_result(Named{name})};
  if (reply.error) reply.error = with_unknown_outcome(*reply.error, name, {});
  return reply;
}

Reply Client::with_known_deadline(const Reply& grant) {
  const auto hold = grant.get<HoldInfo>();
  if (boot_now() - grant.sent < hold.ttl / 10) return grant;
  return call(Renew{hold.name, {.token = hold.token}});
}

Error with_unknown_outcome(Error error, const std::string& name, const Selector& which) {
  if (!outcome_unknown(error.code)) return error;
  error.name = name;
  error.owner = which.owner;
  error.token = which.token;
  error.message += format("; the outcome is unknown for {}", name);
  if (which.owner) error.message += format(" with the owner {}", printable(*which.owner));
  if (which.token && !which.owner) error.message += format(" with the token {}", *which.token);
  return error;
}

}  // namespace nodelock
