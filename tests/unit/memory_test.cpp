// The two places where nodelockd lays out its own memory.
#include <doctest/doctest.h>
#include <malloc.h>

#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "agent/local/store/seq_table.h"

namespace nodelock::local {
namespace {

TEST_CASE("a table of seqs agrees with a map, also where its keys crowd the last slot") {
  for (const std::uint64_t crowding : {std::uint64_t{0}, UINT64_MAX << 58U}) {
    std::mt19937_64 random(crowding);
    std::vector<std::uint64_t> keys(200);
    for (std::uint64_t& key : keys) key = random() | crowding;
    SeqTable table;
    std::map<std::uint64_t, std::int64_t> model;
    for (std::int64_t seq = 1; seq < 5000; ++seq) {
      const std::uint64_t key = keys[random() % keys.size()];
      if (random() % 2 == 0) {
        table.set(key, model[key] = seq);
      } else if (random() % 4 == 0) {
        table.erase(key, seq);
      } else if (model[key] != 0) {
        table.erase(key, std::exchange(model[key], 0));
      }
      const std::uint64_t other = keys[random() % keys.size()];
      REQUIRE(table.find(other).value_or(0) == model[other]);
    }
  }
}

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
