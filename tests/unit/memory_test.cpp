// nodelockd's own operator new.
#include <doctest/doctest.h>
#include <malloc.h>

#include <string>
#include <vector>

namespace nodelock::local {
namespace {

#ifndef __SANITIZE_ADDRESS__
TEST_CASE("a block that is used again is large enough, and few are kept") {
  for (std::size_t size = 1; size < 1000; ++size) {
    std::vector<char> block(size);
    REQUIRE(malloc_usable_size(block.data()) >= size);
  }
  const std::size_t before = mallinfo2().uordblks;
  CHECK(std::vector(100'000, std::string(100, 'x')).back().size() == 100);
  CHECK(mallinfo2().uordblks < before + 100'000);
}
#endif

}  // namespace
}  // namespace nodelock::local
