#include "agent/fleet/etcd/gateway.h"

#include <openssl/evp.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "protocol/base/text.h"

namespace nodelock::fleet::gateway {
namespace {

using Json = nlohmann::json;

const unsigned char* bytes_of(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string to_base64(const std::string& plain) {
  std::string coded((plain.size() + 2) / 3 * 4 + 1, '\0');
  coded.resize(EVP_EncodeBlock(bytes_of(coded), bytes_of(plain), static_cast<int>(plain.size())));
  return coded;
}

std::string from_base64(const std::string& coded) {
  std::string plain(coded.size(), '\0');
  const int padded =
      EVP_DecodeBlock(bytes_of(plain), bytes_of(coded), static_cast<int>(coded.size()));
  plain.resize(std::max<std::ptrdiff_t>(padded - std::count(coded.begin(), coded.end(), '='), 0));
  return plain;
}

Json span_of(const Range& range) {
  return {{"key", to_base64(range.key)}, {"range_end", to_base64(range.end)}};
}

Json reads(const std::vector<Range>& ranges) {
  Json operations = Json::array();
  for (const Range& range : ranges) {
    Json request = span_of(range);
    request["limit"] = range.limit;
    request["keys_only"] = range.keys_only;
    operations.push_back({{"request_range", std::move(request)}});
  }
  return operations;
}

// 64-bit numbers come as strings, and whatever is zero, false or empty is left out.
std::int64_t number_in(const Json& object, const char* key) {
  return std::stoll(object.value(key, "0"));
}

const Json& list_in(const Json& object, const char* key) {
  static const Json none = Json::array();
  return object.contains(key) ? object.at(key) : none;
}

Entry entry_of(const Json& pair) {
  return {from_base64(pair.at("key")), from_base64(pair.value("value", "")),
          number_in(pair, "mod_revision")};
}

Answer answer_of(const Json& whole) {
  const Json& json = whole.contains("result") ? whole.at("result") : whole;
  if (!json.contains("header")) {
    // A stream wraps its error, and etcd 3.6 has no "error" beside "code" and "message".
    const Json& error = json.contains("message") ? json : json.at("error");
    return {.error = error.at("message"),
            .error_code = error.value("code", error.value("grpc_code", 0))};
  }
  if (json.value("canceled", false)) {
    const std::string reason = json.value("cancel_reason", "compaction");
    return {.error = format("a watch was cancelled: {}", reason)};
  }
  Answer answer{.member_id = json.at("header").value("member_id", ""),
                .revision = number_in(json.at("header"), "revision"),
                .succeeded = json.value("succeeded", false),
                .lease = number_in(json, "TTL") > 0 ? number_in(json, "ID") : 0,
                .token = json.value("token", "")};
  for (const Json& response : list_in(json, "responses")) {
    if (!response.contains("response_range")) continue;
    auto& entries = answer.ranges.emplace_back();
    for (const Json& pair : list_in(response.at("response_range"), "kvs"))
      entries.push_back(entry_of(pair));
  }
  for (const Json& event : list_in(json, "events")) {
    answer.events.push_back(entry_of(event.at("kv")));
    answer.events.back().deleted = event.value("type", "") == "DELETE";
  }
  for (const Json& member : list_in(json, "members")) {
    if (!member.value("isLearner", false))
      answer.voters.push_back({member.at("ID"), list_in(member, "clientURLs")});
  }
  return answer;
}

}  // namespace

// Keys here are UTF-8, which has no such byte.
Range under(const std::string& prefix) { return {prefix, prefix + '\xff'}; }

Query read(const std::vector<Range>& ranges) {
  return {"kv/txn", Json{{"success", reads(ranges)}}.dump()};
}

Query compare_and_swap(const std::vector<Unchanged>& conditions, const std::vector<Put>& changes,
                       const std::vector<Range>& otherwise) {
  Json txn{{"failure", reads(otherwise)}};
  for (const auto& [key, revision] : conditions) {
    txn["compare"].push_back({{"key", to_base64(key)},
                              {"target", "MOD"},
                              {"result", "EQUAL"},
                              {"mod_revision", std::to_string(revision)}});
  }
  for (const auto& [key, value, lease] : changes) {
    Json request{{"key", to_base64(key)}};
    if (value) request["value"] = to_base64(*value);
    if (lease != 0) request["lease"] = std::to_string(lease);
    txn["success"].push_back(
        {{value ? "request_put" : "request_delete_range", std::move(request)}});
  }
  return {"kv/txn", txn.dump()};
}

Query watch(const Range& range, Revision after, bool only_deletions) {
  Json request = span_of(range);
  request["start_revision"] = std::to_string(after + 1);
  if (only_deletions) request["filters"] = Json::array({"NOPUT"});
  return {"watch", Json{{"create_request", std::move(request)}}.dump()};
}

Query grant_lease(std::int64_t seconds) { return {"lease/grant", Json{{"TTL", seconds}}.dump()}; }
Query renew_lease(std::int64_t lease) {
  return {"lease/keepalive", Json{{"ID", std::to_string(lease)}}.dump()};
}

Query authenticate(const std::string& user, const std::string& password) {
  return {"auth/authenticate", Json{{"name", user}, {"password", password}}.dump()};
}

Query list_members() { return {"cluster/member/list", "{}"}; }

Answer parse(std::string_view body) {
  try {
    return answer_of(Json::parse(body));
  } catch (const std::exception&) {
    return {.error =
                format("not an answer of etcd's JSON gateway: '{}'", trim(body.substr(0, 120)))};
  }
}

}  // namespace nodelock::fleet::gateway
