// A hash table from a key to the seq of an event.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace nodelock::local {

/// It is one array, so an entry costs no allocation and usually one cache miss. The high bits of a
/// key choose its slot, so they must be evenly spread.
class SeqTable {
 public:
  std::optional<std::int64_t> find(std::uint64_t key) const;
  /// `seq` is above 0.
  void set(std::uint64_t key, std::int64_t seq);
  /// Does nothing if the key has another seq by now.
  void erase(std::uint64_t key, std::int64_t seq);

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::int64_t seq = 0;  ///< 0 in a free slot
  };

  std::size_t home_of(std::uint64_t key) const { return key >> (64U - bits_); }
  std::size_t wrapped(std::size_t index) const { return index & (slots_.size() - 1); }
  /// Returns the slot that has the key, or the free one where it belongs.
  std::size_t place_of(std::uint64_t key) const;
  void grow();

  unsigned bits_ = 4;
  std::vector<Slot> slots_ = std::vector<Slot>(std::size_t{1} << bits_);
  std::size_t used_ = 0;
};

}  // namespace nodelock::local
