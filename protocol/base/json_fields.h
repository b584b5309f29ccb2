// Stored JSON, for any struct that has a fields() like those of the wire.
#pragma once

#include <memory>
#include <stdexcept>

#include "protocol/base/json.h"
#include "protocol/base/messages.h"

namespace nodelock {

/// An optional, or a pointer.
template <class T>
concept MayBeAbsent = requires(const T& value) { *value; };

/// Times and durations become their counts, and enums their names. An absent field is left out.
template <class T>
Document stored_form(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::uint64_t> ||
                       std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return std::int64_t{value};
  } else if constexpr (requires { value.time_since_epoch(); }) {
    return stored_form(value.time_since_epoch());
  } else if constexpr (requires { value.count(); }) {
    return stored_form(value.count());
  } else if constexpr (MayBeAbsent<T>) {
    return stored_form(*value);
  } else if constexpr (requires { value.begin(); }) {
    Document items = Document::array();
    for (const auto& item : value) items.push_back(stored_form(item));
    return items;
  } else {
    Document members = Document::object();
    fields(value, [&]<class Field>(const char* key, const Field& field) {
      if constexpr (MayBeAbsent<Field>) {
        if (!field) return;
      }
      members.set(key, stored_form(field));
    });
    return members;
  }
}

/// A missing field keeps its default, and an unknown one is ignored. Throws std::exception.
template <class T>
void read_stored(JsonReader json, T& value) {
  if constexpr (std::is_enum_v<T>) {
    const auto known = named<T>(json.text());
    if (!known) throw std::invalid_argument("unknown value " + json.text());
    value = *known;
  } else if constexpr (std::is_same_v<T, bool>) {
    value = json.flag();
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = json.text();
  } else if constexpr (std::is_integral_v<T>) {
    value = static_cast<T>(json.number());
  } else if constexpr (requires { value.time_since_epoch(); }) {
    value = T{typename T::duration{json.number()}};
  } else if constexpr (requires { value.count(); }) {
    value = T{json.number()};
  } else if constexpr (requires { value.has_value(); }) {
    read_stored(json, value.emplace());
  } else if constexpr (requires { value.use_count(); }) {
    auto made = std::make_shared<std::remove_const_t<typename T::element_type>>();
    read_stored(json, *made);
    value = std::move(made);
  } else if constexpr (requires { value.begin(); }) {
    for (const JsonReader item : json.items()) read_stored(item, value.emplace_back());
  } else {
    fields(value, [&](const char* key, auto& field) {
      if (const auto member = json.member(key)) read_stored(*member, field);
    });
  }
}

/// A whole stored value, which says what format it is in.
template <class T>
std::string stored_text(const T& value, int format_version) {
  Document json = stored_form(value);
  json.set("format", format_version);
  return json.text();
}

/// Throws std::exception if `text` is damaged, or in a later format.
template <class T>
T parse_stored(std::string_view text, int format_version) {
  T value;
  read_json(text, [&](JsonReader json) {
    if (json.at("format").number() > format_version)
      throw std::invalid_argument("it is from a newer version of nodelock");
    read_stored(json, value);
  });
  return value;
}

}  // namespace nodelock
