// nodelockd's operator new, which uses the small blocks of one turn again in the next.
//
// A turn allocates for dozens of requests and then frees it all. glibc keeps only seven blocks of a
// size at hand, and without this the agent makes an eighth fewer changes for 64 clients.
#include <array>
#include <cstdlib>
#include <new>

#ifndef __SANITIZE_ADDRESS__  // which has to see every block being freed

namespace {

constexpr std::size_t largest_spare = 760;
constexpr std::size_t spare_bytes_of_a_size = 32 << 10;

/// Sizes are rounded up as glibc rounds them, so a block takes no more memory than it would have.
constexpr std::size_t class_of(std::size_t size) { return (size + 7) / 16; }
constexpr std::size_t rounded(std::size_t size) { return class_of(size) * 16 + 8; }

struct Block {
  Block* next;
};

struct Spares {
  Block* first = nullptr;
  std::size_t bytes = 0;
};

constexpr std::size_t classes = class_of(largest_spare) + 1;
thread_local std::array<Spares, classes> spares_by_class;

}  // namespace

void* operator new(std::size_t size) {
  if (size <= largest_spare) {
    size = rounded(size);
    Spares& spares = spares_by_class[class_of(size)];
    if (Block* block = spares.first) {
      spares = {block->next, spares.bytes - size};
      return block;
    }
  }
  void* block = std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, std::size_t size) noexcept {
  if (block != nullptr && size <= largest_spare) {
    Spares& spares = spares_by_class[class_of(size)];
    if (spares.bytes < spare_bytes_of_a_size) {
      spares = {new (block) Block{spares.first}, spares.bytes + rounded(size)};
      return;
    }
  }
  std::free(block);
}

#endif
