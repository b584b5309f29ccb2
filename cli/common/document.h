// The JSON that the programs print. Its members keep their order. Only document.cpp includes
// nlohmann-json, which takes seconds to compile.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "protocol/base/messages.h"

namespace nodelock::cli {

class Document {
 public:
  struct Member;

  /// Makes null.
  Document();
  Document(bool flag);
  Document(std::int64_t number);
  Document(int number) : Document(std::int64_t{number}) {}
  Document(std::string_view text);
  Document(const std::string& text) : Document(std::string_view(text)) {}
  Document(const char* text) : Document(std::string_view(text)) {}
  Document(const std::vector<std::string>& texts);
  /// Makes an object.
  Document(std::initializer_list<Member> members);
  Document(const Document& other);
  Document& operator=(const Document& other);
  ~Document();

  static Document array();
  static Document from_msgpack(std::string_view bytes);
  /// Makes {"error": {…}}.
  static Document of(const Error& error);

  /// Adds or replaces a member. This and merge() turn null into an object.
  void set(std::string_view key, const Document& value);
  void merge(const Document& object);
  void push_back(const Document& item);

  /// Returns one line of ASCII, which cannot steer a terminal.
  std::string line() const;
  /// Returns a line for each item of the array under `key`.
  std::string lines_of(const char* key) const;

 private:
  std::unique_ptr<nlohmann::ordered_json> json_;
};

struct Document::Member {
  std::string_view key;
  Document value;
};

}  // namespace nodelock::cli
