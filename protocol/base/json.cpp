#include "protocol/base/json.h"

#include <nlohmann/json.hpp>

namespace nodelock {

namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

bool is_deeper(const Json& json, int levels) {
  if (!json.is_structured()) return false;
  return std::any_of(json.begin(), json.end(),
                     [&](const Json& item) { return levels == 0 || is_deeper(item, levels - 1); });
}

void edit_texts_in(Json& json, const std::function<void(const std::string&, std::string&)>& edit) {
  for (const auto& item : json.items()) {
    if (item.value().is_string()) edit(item.key(), item.value().get_ref<std::string&>());
    if (item.value().is_structured()) edit_texts_in(item.value(), edit);
  }
}

}  // namespace

Document::Document() : json_(std::make_unique<Json>()) {}
Document::Document(bool flag) : Document() { *json_ = flag; }
Document::Document(std::int64_t number) : Document() { *json_ = number; }
Document::Document(std::uint64_t number) : Document() { *json_ = number; }
Document::Document(std::string_view text) : Document() { *json_ = text; }
Document::Document(const std::vector<std::string>& texts) : Document() { *json_ = texts; }
Document::Document(const Document& other) : Document() { *json_ = *other.json_; }
Document::Document(Document&& other) noexcept = default;
Document::~Document() = default;

Document::Document(std::initializer_list<Member> members) : Document() {
  for (const Member& member : members) set(member.key, member.value);
}

Document& Document::operator=(Document other) {
  json_.swap(other.json_);
  return *this;
}

Document Document::array() { return Document(std::vector<std::string>()); }

Document Document::object() {
  Document document;
  *document.json_ = Json::object();
  return document;
}

Document Document::from_msgpack(std::string_view bytes) {
  Document document;
  *document.json_ = Json::from_msgpack(bytes);
  return document;
}

void Document::set(std::string_view key, Document value) {
  (*json_)[std::string(key)] = std::move(*value.json_);
}

void Document::edit_texts(const std::function<void(const std::string&, std::string&)>& edit) {
  edit_texts_in(*json_, edit);
}

void Document::merge(const Document& object) {
  if (!object.json_->is_null()) json_->update(*object.json_);
}

void Document::push_back(Document item) { json_->push_back(std::move(*item.json_)); }

std::string Document::text() const { return text_of(*json_); }

std::string Document::lines_of(const char* key) const {
  std::string lines;
  for (const Json& item : json_->value(key, Json::array())) lines += text_of(item) + '\n';
  return lines;
}

bool JsonReader::flag() const { return value_->get<bool>(); }
std::int64_t JsonReader::number() const { return value_->get<std::int64_t>(); }
const std::string& JsonReader::text() const { return value_->get_ref<const std::string&>(); }
JsonReader JsonReader::at(const char* key) const { return JsonReader(value_->at(key)); }
bool JsonReader::is_object() const { return value_->is_object(); }
bool JsonReader::is_text() const { return value_->is_string(); }

std::vector<JsonReader> JsonReader::items() const {
  const auto& array = value_->get_ref<const Json::array_t&>();
  return std::vector<JsonReader>(array.begin(), array.end());
}

std::optional<JsonReader> JsonReader::member(const char* key) const {
  const auto& object = value_->get_ref<const Json::object_t&>();
  const auto found = object.find(key);
  if (found == object.end()) return std::nullopt;
  return JsonReader(found->second);
}

std::vector<std::string> JsonReader::keys() const {
  std::vector<std::string> all;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) all.push_back(key);
  return all;
}

void read_json(std::string_view text, const std::function<void(JsonReader)>& read, int most_depth) {
  const Json json = Json::parse(text);
  if (is_deeper(json, most_depth)) throw std::invalid_argument("it is nested too deeply");
  read(JsonReader(json));
}

}  // namespace nodelock
