// A checksum of a row's values. Stored checksums depend on it, so it must never change.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>

namespace nodelock::local {

/// Each step can be undone, so a change to any one number or byte changes the result.
class Checksum {
 public:
  /// Covers the first `count` values.
  template <class... T>
  static std::uint64_t of(const std::tuple<T...>& row, std::size_t count = sizeof...(T)) {
    Checksum sum;
    std::size_t index = 0;
    const auto add = [&](const auto& value) {
      if (index++ < count) sum.add(value);
    };
    std::apply([&](const auto&... values) { (add(values), ...); }, row);
    return sum.value_;
  }

 private:
  void add(std::int64_t number) {
    value_ = (value_ ^ static_cast<std::uint64_t>(number)) * 0x9e3779b97f4a7c15;
    value_ ^= value_ >> 32U;
  }
  void add(std::string_view text) {
    add(std::ssize(text));
    for (const char c : text) add(static_cast<unsigned char>(c));
  }

  std::uint64_t value_ = 1;
};

}  // namespace nodelock::local
