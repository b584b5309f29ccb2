#include "cli/common/document.h"

#include <nlohmann/json.hpp>

#include "protocol/wire/codec.h"

namespace nodelock::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string line_of(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

Document::Document() : json_(std::make_unique<Json>()) {}
Document::Document(bool flag) : Document() { *json_ = flag; }
Document::Document(std::int64_t number) : Document() { *json_ = number; }
Document::Document(std::string_view text) : Document() { *json_ = text; }
Document::Document(const std::vector<std::string>& texts) : Document() { *json_ = texts; }
Document::Document(const Document& other) : Document() { *json_ = *other.json_; }
Document::~Document() = default;

Document::Document(std::initializer_list<Member> members) : Document() {
  for (const Member& member : members) set(member.key, member.value);
}

Document& Document::operator=(const Document& other) {
  if (this != &other) *json_ = *other.json_;
  return *this;
}

Document Document::array() { return Document(std::vector<std::string>()); }

Document Document::from_msgpack(std::string_view bytes) {
  Document document;
  *document.json_ = Json::from_msgpack(bytes);
  return document;
}

Document Document::of(const Error& error) {
  return {{"error", from_msgpack(encode_result(error))}};
}

void Document::set(std::string_view key, const Document& value) {
  (*json_)[std::string(key)] = *value.json_;
}

void Document::merge(const Document& object) {
  if (!object.json_->is_null()) json_->update(*object.json_);
}

void Document::push_back(const Document& item) { json_->push_back(*item.json_); }

std::string Document::line() const { return line_of(*json_); }

std::string Document::lines_of(const char* key) const {
  std::string lines;
  if (!json_->contains(key)) return lines;
  for (const Json& item : json_->at(key)) lines += line_of(item);
  return lines;
}

}  // namespace nodelock::cli
