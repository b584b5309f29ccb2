#include <set>

#include "cli/common/output.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/phrases.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::cli {

int list(Invocation& call) {
  List request;
  call.options().text("PREFIX", "", request.prefix, "Only locks whose names start with this");
  bool only_names = false;
  call.options().flag("--names", only_names, "Print only the names, each once");
  call.parse();
  if (only_names && call.json()) throw Failure(Code::invalid, "give --names or --json, not both");

  Table table({"NAME", "MODE", "OWNER", "TOKEN", "LEFT", "WAITING", "REASON"});
  std::set<std::string> names;
  call.client().each_page(request, [&](const HoldPage& page, const Reply& reply) {
    for (const std::string& why : page.damaged.value_or(std::vector<std::string>()))
      log(Priority::warning, "warning: " + why);
    if (call.json()) {
      call.show(Document::from_msgpack(reply.body).lines_of("holds") +
                Document::from_msgpack(reply.body).lines_of("halted"));
      return true;
    }
    for (const HoldInfo& hold : page.holds) {
      names.insert(hold.name);
      table.add({hold.name, describe(hold.mode, hold.slots),
                 hold.node ? format("{}@{}", hold.owner, *hold.node) : hold.owner,
                 std::to_string(hold.token), format_duration(hold.remaining),
                 std::to_string(hold.waiting.value_or(0)),
                 (hold.releasing ? "(releasing) " : "") + hold.reason});
    }
    for (const HaltInfo& halt : page.halted) {
      names.insert(halt.name);
      table.add(
          {halt.name, "halted", halt.node ? format("{}@{}", halt.owner, *halt.node) : halt.owner,
           std::to_string(halt.token), "-", "-",
           format("{}{}; to go on: {}", past_tense(halt.cause),
                  halt.reason ? format(" ({})", *halt.reason) : "",
                  resume_command(halt.name, halt.node || call.client().socket() == fleet_socket))});
    }
    return true;
  });
  std::string lines;
  for (const std::string& name : names) lines += printable(name) + '\n';
  if (!call.json()) call.show(only_names ? lines : table.text());
  return 0;
}

}  // namespace nodelock::cli
