#include "cli/common/output.h"
#include "cli/verbs/verbs.h"

namespace nodelock::cli {

int history(Invocation& call) {
  History request;
  call.options().text("NAME", "", request.name, "Only this lock");
  call.options().number("--limit", request.last, "Only the last N events", 1);
  call.parse();

  Table table({"TIME", "EVENT", "NAME", "TOKEN", "OWNER", "UID", "REASON"});
  std::int64_t wanted = request.last.value_or(INT64_MAX);
  do {
    request.limit = wanted;
    const Reply reply = call.client().call(request);
    const auto page = reply.get<EventPage>();
    request.cursor = page.cursor;
    wanted -= std::ssize(page.events);
    if (call.json()) {
      call.show(json_lines(reply.body, "events"));
    } else {
      for (const Event& event : page.events) table.add(event_row(event));
    }
  } while (wanted > 0 && !request.cursor.text.empty());
  if (!call.json()) call.show(table.text());
  return 0;
}

}  // namespace nodelock::cli
