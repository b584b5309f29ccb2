#include "agent/local/store/seq_table.h"

#include <utility>

namespace nodelock::local {

std::size_t SeqTable::place_of(std::uint64_t key) const {
  std::size_t place = home_of(key);
  while (slots_[place].seq != 0 && slots_[place].key != key) place = wrapped(place + 1);
  return place;
}

std::optional<std::int64_t> SeqTable::find(std::uint64_t key) const {
  const std::int64_t seq = slots_[place_of(key)].seq;
  return seq != 0 ? std::optional(seq) : std::nullopt;
}

void SeqTable::set(std::uint64_t key, std::int64_t seq) {
  const Slot before = std::exchange(slots_[place_of(key)], {key, seq});
  if (before.seq == 0 && ++used_ > slots_.size() / 4 * 3) grow();
}

void SeqTable::grow() {
  ++bits_;
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.seq != 0) slots_[place_of(slot.key)] = slot;
  }
}

void SeqTable::erase(std::uint64_t key, std::int64_t seq) {
  std::size_t gap = place_of(key);
  if (slots_[gap].seq != seq) return;
  // A search stops at a free slot, so each entry whose search passes the gap moves into it.
  for (std::size_t next = wrapped(gap + 1); slots_[next].seq != 0; next = wrapped(next + 1)) {
    if (wrapped(next - home_of(slots_[next].key)) >= wrapped(next - gap))
      slots_[std::exchange(gap, next)] = slots_[next];
  }
  slots_[gap] = {};
  --used_;
}

}  // namespace nodelock::local
