#include "cli/verbs/run_line.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {
namespace {

constexpr const char* usage = "nodelock run [OPTIONS] NAME [OPTIONS] [--] COMMAND [ARGUMENT...]";
constexpr const char* in_place_of_a_descriptor =
    "to hold a lock for a part of a script, give that part to nodelock run NAME -c; see "
    "nodelock-scripts(7)";
/// The guardian has to hear of a force, and has to kill the command well before the hold ends.
constexpr Millis time_around_the_grace = 2s;

/// The flags of flock(1) that are about descriptors or forking.
struct FlockFlags {
  bool unlock = false;
  bool no_fork = false;
  bool byte_ranges = false;

  void declare(Options& options) {
    options.flag("-u,--unlock", unlock, "");
    options.flag("-F,--no-fork", no_fork, "");
    options.flag("--fcntl", byte_ranges, "");
    options.value("--start,--length", "", "", [this](const std::string&) { byte_ranges = true; });
  }

  void check() const {
    if (unlock)
      throw Failure(Code::invalid, format("-u unlocks a descriptor, and nodelock has none; {}",
                                          in_place_of_a_descriptor));
    if (no_fork)
      throw Failure(Code::invalid,
                    "-F cannot work, since a process has to stay and renew the hold; leave it out");
    if (byte_ranges)
      throw Failure(Code::invalid,
                    "nodelock locks no range of bytes; leave out --fcntl, --start and --length");
  }
};

}  // namespace

RunLine::RunLine(Invocation& call)
    : claim(call, "How long the hold outlasts the last renewal (30s)", "-w,--wait,--timeout") {
  Options& options = call.options();
  std::optional<std::string> script;
  OnExpiry on_failure = OnExpiry::free;
  bool background = false;
  bool close = false;
  FlockFlags flock;
  options.text("-c,--command", "STRING", script, "Run this through the shell");
  options.duration("--grace", terms.grace, "From TERM to KILL when the command is stopped (5s)");
  options.duration("--cooldown", terms.cooldown,
                   "After a success, keep the lock until this long after the grant", 1ms);
  options.choice("--on-failure", on_failure,
                 "If the command fails or is killed: free the lock, or halt it");
  options.repeated("--also", "NAME", "Hold this lock too, on the same terms",
                   [this](const std::string& also) { names.insert(also); });
  options.flag("--background", background, "Keep the hold for the command's daemons too");
  options.flag("-o,--close", close, "Free the lock when the command exits, whatever it leaves");
  options.flag("--verbose", verbose, "Say how long it took to get the lock");
  flock.declare(options);
  command.arguments = call.take_command();
  call.parse();
  flock.check();

  Acquire& request = claim.request;
  if (script && !command.arguments.empty())
    throw Failure(Code::invalid, "-c takes the whole command as one word; put it in quotes");
  if (script) command.arguments = {environment("SHELL").value_or("/bin/sh"), "-c", *script};
  if (command.arguments.empty() && parse_number(request.name)) {
    throw Failure(Code::invalid, format("nodelock cannot lock the descriptor {}; {}", request.name,
                                        in_place_of_a_descriptor));
  }
  if (command.arguments.empty())
    throw Failure(Code::invalid, format("the command is missing: {}", usage));

  if (background && close)
    throw Failure(Code::invalid, "-o and --background contradict each other");
  if (background) terms.work = Leftovers::all;
  if (close) terms.work = Leftovers::none;
  request.grace = std::min(terms.grace + time_around_the_grace, limits::duration);

  if (claim.at_once()) request.wait = 0ms;  // as in flock, -n wins over a timeout
  terms.halts_on_failure = on_failure == OnExpiry::halt;
  // If the guardian or the node dies, nobody is there to say that the command has failed.
  if (terms.halts_on_failure) request.on_expiry = OnExpiry::halt;
  if (terms.halts_on_failure) request.halt_if_forced = true;
  request.cooldown = terms.cooldown;
  request.this_boot_until_release = true;
  const std::string& program = command.arguments.front();
  claim.complete(std::string_view(program).substr(program.rfind('/') + 1));
  name = request.name;
  names.insert(name);
  for (const std::string& each : names) validate(Status{each});
}

}  // namespace nodelock::cli
