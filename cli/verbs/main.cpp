// nodelock
#include "cli/common/output.h"
#include "cli/common/signals.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {
namespace {

constexpr const char* exit_codes =
    R"(Durations: 500ms, 90s, 1.5h, 1h30m, '2 days'; a bare number is seconds.

Exit codes:
   0 done                  70 a bug             77 denied
  64 bad usage or value    73 a limit           79 run: the lock was lost
  65 conflict              74 storage failed    81 the lock is halted
  66 not held              75 busy
  69 no answer             76 protocol error    run: else the command's own
After 69 or 74 a change may or may not have happened. See nodelock(1).)";

std::string overview() {
  std::string text = "Verbs (see 'nodelock VERB --help'):\n";
  for (const Verb& verb : verbs) text += format("  {:<12}{}\n", verb.name, verb.summary);
  text += "\nExamples:\n";
  for (std::size_t i = 0; i < 6; ++i) text += format("  {}\n", verbs.at(i).example);
  return format("{}\n{}", text, exit_codes);
}

int dispatch(Invocation& call) {
  const std::string name = call.verb().value_or("");
  for (const Verb& verb : verbs) {
    if (verb.name != name) continue;
    call.describe("nodelock " + name, verb.summary,
                  format("Example:\n  {}\n\n{}", verb.example, exit_codes));
    return verb.act(call);
  }
  if (call.verb())
    throw Failure(Code::invalid, format("unknown verb '{}'; see 'nodelock --help'", name));
  call.describe("nodelock VERB", "Locks with deadlines, and exit codes that a script can trust.",
                overview());
  call.parse();
  throw Failure(Code::invalid, "no verb was given; see 'nodelock --help'");
}

int print_or_dispatch(Invocation& call) {
  try {
    return dispatch(call);
  } catch (const Printout& printout) {
    print(printout.text);
    return 0;
  }
}

}  // namespace
}  // namespace nodelock::cli

int main(int argc, char** argv) {
  using namespace nodelock;
  plug_standard_descriptors();
  cli::take_over_signals();
  cli::Invocation call({argv + 1, argv + argc});
  try {
    return cli::print_or_dispatch(call);
  } catch (const Failure& failure) {
    return call.fail(failure.error());
  } catch (const std::exception& bug) {
    return call.fail({.code = Code::internal, .message = format("internal error: {}", bug.what())});
  }
}
