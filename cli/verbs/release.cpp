#include "cli/common/output.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/duration.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

/// Returns one selector for each hold. Client::release() looks up an owner's hold by itself.
std::vector<Selector> holds_meant(Client& client, const Release& request, bool all) {
  if (!request.which.any()) return {request.which};
  const auto holds = client.holds(request.name, request.which);
  if (holds.size() > 1 && !all) {
    throw Failure({.code = Code::conflict,
                   .message = format("{}; say which with --token, or force them all with --all",
                                     describe_holders(holds, holds.size())),
                   .name = request.name});
  }
  std::vector<Selector> tokens;
  tokens.reserve(holds.size());
  for (const HoldInfo& hold : holds) tokens.push_back({.token = hold.token});
  return tokens;
}

/// The agent ends a forced hold when its holder has stopped, or else when its grace is over.
void await_end(Invocation& call, const HoldInfo& hold) {
  if (isatty(STDERR_FILENO) != 0 && !call.quiet()) {
    log(Priority::info,
        format("waiting up to {} for {} to stop; --after 0 would free the lock at once",
               format_duration(hold.grace.value_or(hold.remaining)), hold.owner));
  }
  call.client().ask(Wait{.name = hold.name, .token = hold.token, .until_ended = true});
}

/// With --halt, exit code 0 has to mean that the lock is halted.
void halt_without_hold(Client& client, Release request, const Error& gone) {
  if (!gone.token) throw Failure(Code::not_held, gone.message + "; so nothing was halted");
  request.which = {.token = gone.token};
  request.halt_if_gone = true;
  client.ask(request);
}

void release_each(Invocation& call, Release request, bool all) {
  std::optional<Error> refusal;
  std::string results;
  std::vector<HoldInfo> released;
  for (const Selector& which : holds_meant(call.client(), request, all)) {
    request.which = which;
    const Reply reply = call.client().release(request);
    if (reply.error && outcome_unknown(reply.error->code)) throw Failure(*reply.error);
    if (reply.error && (!refusal || refusal->code == Code::not_held)) refusal = reply.error;
    if (!reply.error && call.json()) results += Document::from_msgpack(reply.body).line();
    if (!reply.error) released.push_back(reply.get<HoldInfo>());
  }
  for (const HoldInfo& hold : released) {
    if (request.force && !request.after && hold.releasing) await_end(call, hold);
  }
  call.show(results);
  // If one of several holds has ended by itself meanwhile, that is no error.
  if (refusal && (released.empty() || refusal->code != Code::not_held)) throw Failure(*refusal);
}

}  // namespace

int release(Invocation& call) {
  Release request;
  bool all = false;
  bool if_held = false;
  bool halt = false;
  Options& options = call.options();
  call.expect_name(request.name);
  call.expect_selector(request.which);
  options.flag("--force", request.force,
               "End the hold of whoever has the lock; a run is stopped first");
  options.flag("--all", all, "With --force: even if there are several holders");
  options.duration("--after", request.after, "End it after this delay, which cannot be renewed");
  options.flag("--halt", halt, "Halt the lock, until an admin resumes it");
  options.flag("--if-held", if_held, "Exit 0, not 66, if the hold is gone already");
  options.text("--reason", "TEXT", request.reason, "Why; kept in the history");
  call.parse();
  if (halt) request.halt = true;
  if (all && (!request.force || !request.which.any())) {
    throw Failure(Code::invalid, "--all goes with --force, and not with --token or --owner");
  }
  if (!request.force && request.which.any()) {
    throw Failure(Code::invalid, "say which hold to release: give --token, --owner or --force");
  }
  Release checked = request;
  if (checked.which.any()) checked.which.token = 1;
  validate(checked);

  try {
    release_each(call, request, all);
  } catch (const Failure& failure) {
    if (!if_held || failure.code() != Code::not_held) {
      throw Failure(with_unknown_outcome(failure.error(), request.name, request.which));
    }
    if (halt) halt_without_hold(call.client(), request, failure.error());
    if (call.json()) call.show(cli::document_of(failure.error()).line());
  }
  return 0;
}

}  // namespace nodelock::cli
