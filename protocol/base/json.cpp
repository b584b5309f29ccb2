#include "protocol/base/json.h"

#include <nlohmann/json.hpp>

namespace nodelock {

namespace {

using Json = nlohmann::json;

bool is_deeper(const Json& json, int levels) {
  if (!json.is_structured()) return false;
  return std::any_of(json.begin(), json.end(),
                     [&](const Json& item) { return levels == 0 || is_deeper(item, levels - 1); });
}

}  // namespace

void JsonWriter::set(bool flag) { *value_ = flag; }
void JsonWriter::set(std::int64_t number) { *value_ = number; }
void JsonWriter::set(std::uint64_t number) { *value_ = number; }
void JsonWriter::set(std::string_view text) { *value_ = text; }
void JsonWriter::make_array() { *value_ = Json::array(); }
void JsonWriter::make_object() { *value_ = Json::object(); }
JsonWriter JsonWriter::add_item() { return JsonWriter(value_->emplace_back()); }
JsonWriter JsonWriter::add_member(const char* key) { return JsonWriter((*value_)[key]); }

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

std::string write_json(const std::function<void(JsonWriter)>& fill) {
  Json json;
  fill(JsonWriter(json));
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

void read_json(std::string_view text, const std::function<void(JsonReader)>& read, int most_depth) {
  const Json json = Json::parse(text);
  if (is_deeper(json, most_depth)) throw std::invalid_argument("it is nested too deeply");
  read(JsonReader(json));
}

}  // namespace nodelock
