#include "cli/verbs/verbs.h"

namespace nodelock::cli {

int resume(Invocation& call) {
  std::string name;
  call.expect_name(name);
  call.parse();
  call.show(call.client().resume(name));
  return 0;
}

}  // namespace nodelock::cli
