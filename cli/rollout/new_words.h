// Released code throws on a word that it does not know, and ignores a key that it does not know.
#pragma once

#include <optional>
#include <type_traits>

namespace nodelock::rollout {

template <class Enum>
std::optional<Enum> released_word(const std::optional<Enum>& word) {
  return word ? std::optional<Enum>(released_word(*word)) : std::nullopt;
}

/// Stores or reads an enum that has gained words. The field `key` holds the nearest released word.
/// If the true word differs from that, it goes into the field `exact_key`.
template <class Word>
void word_field(auto&& field, const char* key, const char* exact_key, Word& word) {
  if constexpr (std::is_const_v<Word>) {
    field(key, released_word(word));
    if (released_word(word) != word) field(exact_key, word);
  } else {
    field(key, word);
    field(exact_key, word);
  }
}

}  // namespace nodelock::rollout
