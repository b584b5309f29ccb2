#include "agent/fleet/etcd/gateway/gateway.h"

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

Json span_of(const std::string& key, const std::string& end) {
  return {{"key", to_base64(key)}, {"range_end", to_base64(end)}};
}

Json request_for(const kv::Range& range) {
  Json request = span_of(range.key, range.end);
  request["limit"] = range.limit;
  request["keys_only"] = range.keys_only;
  request["revision"] = std::to_string(range.revision);
  if (range.descending) request["sort_order"] = "DESCEND";
  return request;
}

Json reads(const std::vector<kv::Range>& ranges) {
  Json operations = Json::array();
  for (const kv::Range& range : ranges)
    operations.push_back({{"request_range", request_for(range)}});
  return operations;
}

Json comparison(const kv::Unchanged& c) {
  return {{"key", to_base64(c.key)},
          {"target", "MOD"},
          {"result", "EQUAL"},
          {"mod_revision", std::to_string(c.revision)}};
}

Json comparison(const kv::Below& c) {
  return {{"key", to_base64(c.key)},
          {"target", "VALUE"},
          {"result", "LESS"},
          {"value", to_base64(c.bound)}};
}

Json comparison(const kv::Empty& c) {
  Json json = span_of(c.key, c.end);
  json.update({{"target", "CREATE"}, {"result", "EQUAL"}, {"create_revision", "0"}});
  return json;
}

Json operation(const kv::Put& put) {
  return {{"request_put",
           {{"key", to_base64(put.key)},
            {"value", to_base64(put.value)},
            {"lease", std::to_string(put.lease)}}}};
}

Json operation(const kv::Delete& removal) {
  return {{"request_delete_range", span_of(removal.key, removal.end)}};
}

/// One range goes without a transaction, which etcd would refuse when it is over its quota.
Message message_for(const kv::Read& read) {
  if (read.ranges.size() == 1) return {"kv/range", request_for(read.ranges.front()).dump()};
  return {"kv/txn", Json{{"success", reads(read.ranges)}}.dump()};
}

Message message_for(const kv::Swap& swap) {
  Json txn{{"failure", reads(swap.otherwise)}};
  for (const auto& each : swap.conditions)
    txn["compare"].push_back(std::visit([](const auto& c) { return comparison(c); }, each));
  for (const auto& each : swap.changes)
    txn["success"].push_back(std::visit([](const auto& c) { return operation(c); }, each));
  return {"kv/txn", txn.dump()};
}

Message message_for(const kv::Watch& watch) {
  return {"watch", Json{{"create_request", span_of(watch.key, "")}}.dump()};
}
Message message_for(const kv::GrantLease& grant) {
  return {"lease/grant", Json{{"TTL", grant.seconds}}.dump()};
}
Message message_for(const kv::RenewLease& renewal) {
  return {"lease/keepalive", Json{{"ID", std::to_string(renewal.lease)}}.dump()};
}
Message message_for(const kv::ListMembers&) { return {"cluster/member/list", "{}"}; }

// 64-bit numbers come as strings, and whatever is zero, false or empty is left out.
std::int64_t number_in(const Json& object, const char* key) {
  return std::stoll(object.value(key, "0"));
}

const Json& list_in(const Json& object, const char* key) {
  static const Json none = Json::array();
  return object.contains(key) ? object.at(key) : none;
}

kv::Entry entry_of(const Json& pair) {
  return {from_base64(pair.at("key")), from_base64(pair.value("value", "")),
          number_in(pair, "mod_revision"), number_in(pair, "lease")};
}

kv::Found found_in(const Json& range) {
  kv::Found found{.count = number_in(range, "count")};
  for (const Json& pair : list_in(range, "kvs")) found.entries.push_back(entry_of(pair));
  return found;
}

/// By the text, since one gRPC code covers errors of different kinds, and a cancelled watch has
/// none.
Answer failure(const std::string& message) {
  using Kind = kv::Fault::Kind;
  const auto has = [&](std::string_view words) { return message.find(words) != std::string::npos; };
  const auto fault = [&](Kind kind, Code code, std::string_view advice) {
    const std::string text = kind == Kind::refused
                                 ? format("etcd refuses this ({}){}", printable(message), advice)
                                 : message;
    return Answer{{kv::Fault{kind, text, code, has("space exceeded"), has("lease not found")}}};
  };
  if (has("auth token") || has("auth store") || has("user name is empty") ||
      has("authentication is not enabled")) {
    return {fault(Kind::not_now, Code::unavailable, "").reply,
            has("not enabled") ? Login::not_enabled : Login::needed};
  }
  if (has("space exceeded")) {
    return fault(Kind::refused, Code::storage,
                 ": its NOSPACE alarm is raised; compact and defragment it, then run 'etcdctl "
                 "alarm disarm'");
  }
  if (has("corrupt cluster"))
    return fault(Kind::refused, Code::storage, ": its CORRUPT alarm is raised");
  if (has("permission denied"))
    return fault(Kind::refused, Code::denied,
                 "; this agent's role must be able to read and write its prefix");
  if (has("too large") || has("larger than max") || has("too many operations"))
    return fault(Kind::refused, Code::limit, "");
  if (has("duplicate key") || has("key is not provided"))
    return fault(Kind::refused, Code::internal, "");
  const bool not_now = has("lease not found") || has("too many requests") ||
                       has("authentication failed") || has("compacted");
  return fault(not_now ? Kind::not_now : Kind::unknown, Code::unavailable, "");
}

Answer answer_of(const Json& whole) {
  const Json& json = whole.contains("result") ? whole.at("result") : whole;
  // A stream wraps its error, and etcd 3.6 has no "error" beside "code" and "message".
  if (!json.contains("header"))
    return failure((json.contains("message") ? json : json.at("error")).at("message"));
  if (json.value("canceled", false))
    return failure(format("a watch was cancelled: {}", json.value("cancel_reason", "compacted")));

  const Json& header = json.at("header");
  kv::Reply reply{.cluster_id = header.value("cluster_id", ""),
                  .member_id = header.value("member_id", ""),
                  .revision = number_in(header, "revision"),
                  .succeeded = json.value("succeeded", false),
                  .lease = number_in(json, "TTL") > 0 ? number_in(json, "ID") : 0};
  if (!json.contains("responses")) reply.ranges.push_back(found_in(json));
  for (const Json& response : list_in(json, "responses")) {
    if (response.contains("response_range"))
      reply.ranges.push_back(found_in(response.at("response_range")));
  }
  for (const Json& event : list_in(json, "events")) {
    reply.events.push_back(entry_of(event.at("kv")));
    reply.events.back().deleted = event.value("type", "") == "DELETE";
  }
  for (const Json& member : list_in(json, "members")) {
    if (!member.value("isLearner", false))
      reply.voters.push_back({member.at("ID"), list_in(member, "clientURLs")});
  }
  return {.reply = std::move(reply), .token = json.value("token", "")};
}

}  // namespace

Message encode(const kv::Query& query) {
  return std::visit([](const auto& each) { return message_for(each); }, query);
}

Message authenticate(const std::string& user, const std::string& password) {
  return {"auth/authenticate", Json{{"name", user}, {"password", password}}.dump()};
}

Answer parse(std::string_view body) {
  try {
    return answer_of(Json::parse(body));
  } catch (const std::exception&) {
    return {{kv::Fault{.message = format("not an answer of etcd's JSON gateway: '{}'",
                                         trim(body.substr(0, 120)))}}};
  }
}

}  // namespace nodelock::fleet::gateway
