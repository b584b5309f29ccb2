#include "cli/common/output.h"
#include "cli/verbs/verbs.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {

int history(Invocation& call) {
  History request;
  std::optional<Millis> since;
  call.options().text("NAME", "", request.name, "Only this lock");
  call.options().number("--limit", request.last, "Only the last N events", 1);
  call.options().duration("--since", since, "Only the events of so long ago or later", 1ms);
  call.parse();
  const WallTime earliest = since ? wall_now() - *since : WallTime::min();

  Table table({"TIME", "EVENT", "NAME", "TOKEN", "OWNER", "UID", "REASON"});
  std::int64_t wanted = request.last.value_or(INT64_MAX);
  request.limit = wanted;
  call.client().each_page(request, [&](const EventPage& page, const Reply& reply) {
    const std::string json =
        call.json() ? Document::from_msgpack(reply.body).lines_of("events") : "";
    const auto lines = split(json, "\n");
    std::string shown;
    for (std::size_t i = 0; i < page.events.size() && wanted > 0; ++i) {
      --wanted;
      if (page.events[i].at < earliest) continue;
      if (call.json()) shown += format("{}\n", lines.at(i));
      if (!call.json()) table.add(event_row(page.events[i]));
    }
    call.show(shown);
    return wanted > 0;
  });
  if (!call.json()) call.show(table.text());
  return 0;
}

}  // namespace nodelock::cli
