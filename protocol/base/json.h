// Reading and writing JSON. nlohmann-json takes seconds to compile in each file that includes it,
// so json.cpp includes it for everyone.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace nodelock {

/// Fills in one value of a document.
class JsonWriter {
 public:
  explicit JsonWriter(nlohmann::json& value) : value_(&value) {}

  void set(bool flag);
  void set(std::int64_t number);
  void set(std::uint64_t number);
  void set(std::string_view text);
  void set(const char* text) { set(std::string_view(text)); }
  /// Only an array or an object that may stay empty needs one of these two calls.
  void make_array();
  void make_object();
  JsonWriter add_item();
  JsonWriter add_member(const char* key);

 private:
  nlohmann::json* value_;
};

/// Reads one value of a document. Each call throws std::exception for a value of another type.
class JsonReader {
 public:
  explicit JsonReader(const nlohmann::json& value) : value_(&value) {}

  bool flag() const;
  std::int64_t number() const;
  const std::string& text() const;
  std::vector<JsonReader> items() const;
  std::optional<JsonReader> member(const char* key) const;
  std::vector<std::string> keys() const;
  /// Throws if the member is missing.
  JsonReader at(const char* key) const;

  bool is_object() const;
  bool is_text() const;

 private:
  const nlohmann::json* value_;
};

/// Returns the document that `fill` writes, as one line of ASCII.
std::string write_json(const std::function<void(JsonWriter)>& fill);

/// Passes the document in `text` to `read`. Throws std::exception if `text` is not JSON, or if it
/// is nested more than `most_depth` levels deep.
void read_json(std::string_view text, const std::function<void(JsonReader)>& read,
               int most_depth = 64);

}  // namespace nodelock
