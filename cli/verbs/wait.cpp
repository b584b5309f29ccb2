#include "cli/verbs/ancestry.h"
#include "cli/verbs/verbs.h"

namespace nodelock::cli {

int wait(Invocation& call) {
  Wait request;
  call.expect_name(request.name);
  call.expect_wait(request.wait, "Give up with 75 after this long (forever)");
  call.parse();

  if (request.wait != 0ms) {
    if (const auto outer = ancestors_hold(call.client(), request.name))
      throw nesting_conflict(outer->hold);
  }
  call.show(call.client().call(request));
  return 0;
}

}  // namespace nodelock::cli
