// Any text gives a refusal or a duration within the limit, which is never shown as longer.
#include "protocol/base/check.h"
#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/limits.h"

using namespace nodelock;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  Millis span{};
  try {
    span = parse_duration({reinterpret_cast<const char*>(data), size});
  } catch (const Failure&) {
    return 0;
  }
  invariant(span >= 0ms && span <= limits::duration, "a duration is within the limit");
  const Millis shown = parse_duration(format_duration(span));
  invariant(shown <= span && shown >= span * 9 / 10, "a duration is shown a little short at most");
  return 0;
}
