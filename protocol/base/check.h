#pragma once

#include <cstdio>
#include <cstdlib>

namespace nodelock {

/// Aborts on a broken invariant, in every build. Bad input never gets this far.
inline void invariant(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "nodelock: broken invariant: %s\n", what);
  std::abort();
}

}  // namespace nodelock
