// Reading and writing JSON. nlohmann-json takes seconds to compile in each file that includes it,
// so json.cpp includes it for everyone.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace nodelock {

/// A JSON value that is being built. Its members keep their order.
class Document {
 public:
  struct Member;

  /// Makes null.
  Document();
  Document(bool flag);
  Document(std::int64_t number);
  Document(std::uint64_t number);
  Document(int number) : Document(std::int64_t{number}) {}
  Document(std::string_view text);
  Document(const std::string& text) : Document(std::string_view(text)) {}
  Document(const char* text) : Document(std::string_view(text)) {}
  Document(const std::vector<std::string>& texts);
  /// Makes an object.
  Document(std::initializer_list<Member> members);
  Document(const Document& other);
  Document(Document&& other) noexcept;
  Document& operator=(Document other);
  ~Document();

  static Document array();
  static Document object();
  static Document from_msgpack(std::string_view bytes);

  /// Adds or replaces a member. This and merge() turn null into an object.
  void set(std::string_view key, Document value);
  void merge(const Document& object);
  void push_back(Document item);
  /// Passes every text at any depth to `edit`, with the key that it stands under.
  void edit_texts(const std::function<void(const std::string& key, std::string& text)>& edit);

  /// Returns ASCII, which cannot steer a terminal.
  std::string text() const;
  std::string line() const { return text() + '\n'; }
  /// Returns a line for each item of the array under `key`.
  std::string lines_of(const char* key) const;

 private:
  std::unique_ptr<nlohmann::ordered_json> json_;
};

struct Document::Member {
  std::string_view key;
  Document value;
};

/// Reads one value of a document. Each call throws std::exception for a value of another type.
class JsonReader {
 public:
  explicit JsonReader(const nlohmann::ordered_json& value) : value_(&value) {}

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
  const nlohmann::ordered_json* value_;
};

/// Passes the document in `text` to `read`. Throws std::exception if `text` is not JSON, or if it
/// is nested more than `most_depth` levels deep.
void read_json(std::string_view text, const std::function<void(JsonReader)>& read,
               int most_depth = 64);

}  // namespace nodelock
