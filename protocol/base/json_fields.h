// Stored JSON, for any struct that has a fields() like those of the wire.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "protocol/base/messages.h"

namespace nodelock {

using Json = nlohmann::json;

/// Times and durations become their counts, enums their names, and what is absent null.
template <class T>
Json to_stored(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (requires { value.time_since_epoch(); }) {
    return value.time_since_epoch().count();
  } else if constexpr (requires { value.count(); }) {
    return value.count();
  } else if constexpr (requires { *value; }) {
    return value ? to_stored(*value) : Json();
  } else if constexpr (requires { value.begin(); }) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(to_stored(item));
    return items;
  } else {
    Json object = Json::object();
    fields(value, [&](const char* key, const auto& field) {
      if (Json stored = to_stored(field); !stored.is_null()) object[key] = std::move(stored);
    });
    return object;
  }
}

/// A missing field keeps its default, and an unknown one is ignored. Throws std::exception.
template <class T>
void from_stored(const Json& json, T& value) {
  if constexpr (std::is_enum_v<T>) {
    const auto known = named<T>(json.get<std::string>());
    if (!known) throw std::invalid_argument("unknown value " + json.dump());
    value = *known;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    json.get_to(value);
  } else if constexpr (requires { value.time_since_epoch(); }) {
    value = T{typename T::duration{json.get<std::int64_t>()}};
  } else if constexpr (requires { value.count(); }) {
    value = T{json.get<std::int64_t>()};
  } else if constexpr (requires { value.has_value(); }) {
    from_stored(json, value.emplace());
  } else if constexpr (requires { value.use_count(); }) {
    auto made = std::make_shared<std::remove_const_t<typename T::element_type>>();
    from_stored(json, *made);
    value = std::move(made);
  } else if constexpr (requires { value.begin(); }) {
    for (const Json& item : json.get_ref<const Json::array_t&>())
      from_stored(item, value.emplace_back());
  } else {
    const auto& object = json.get_ref<const Json::object_t&>();
    fields(value, [&](const char* key, auto& field) {
      if (const auto found = object.find(key); found != object.end())
        from_stored(found->second, field);
    });
  }
}

/// A whole stored value, which says what format it is in.
template <class T>
std::string stored_text(const T& value, int format_version) {
  Json json = to_stored(value);
  json["format"] = format_version;
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

/// Throws std::exception if `text` is damaged, or in a later format.
template <class T>
T parse_stored(std::string_view text, int format_version) {
  const Json json = Json::parse(text);
  if (json.at("format").get<int>() > format_version)
    throw std::invalid_argument("it is from a newer version of nodelock");
  T value;
  from_stored(json, value);
  return value;
}

}  // namespace nodelock
