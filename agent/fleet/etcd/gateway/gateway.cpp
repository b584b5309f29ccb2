#include "agent/fleet/etcd/gateway/gateway.h"

#include <openssl/evp.h>

#include <algorithm>

#include "protocol/base/json.h"
#include "protocol/base/text.h"

namespace nodelock::fleet::gateway {
namespace {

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

Document span_of(const std::string& key, const std::string& end) {
  return {{"key", to_base64(key)}, {"range_end", to_base64(end)}};
}

Document json_of(const kv::Range& range) {
  Document json = span_of(range.key, range.end);
  json.merge({{"limit", range.limit},
              {"keys_only", range.keys_only},
              {"revision", std::to_string(range.revision)}});
  if (range.descending || range.newest_first) json.set("sort_order", "DESCEND");
  if (range.newest_first) json.set("sort_target", "MOD");
  return json;
}

Document json_of(const std::vector<kv::Range>& ranges) {
  Document json = Document::array();
  for (const kv::Range& range : ranges) json.push_back({{"request_range", json_of(range)}});
  return json;
}

Document json_of(const kv::Unchanged& condition) {
  return {{"key", to_base64(condition.key)},
          {"target", "MOD"},
          {"result", "EQUAL"},
          {"mod_revision", std::to_string(condition.revision)}};
}

Document comparison(const std::string& key, const char* result, const std::string& value) {
  return {{"key", to_base64(key)},
          {"target", "VALUE"},
          {"result", result},
          {"value", to_base64(value)}};
}

Document json_of(const kv::Below& below) { return comparison(below.key, "LESS", below.bound); }
Document json_of(const kv::Equal& equal) { return comparison(equal.key, "EQUAL", equal.value); }

Document json_of(const kv::Empty& condition) {
  Document json = span_of(condition.key, condition.end);
  json.merge({{"target", "CREATE"}, {"result", "EQUAL"}, {"create_revision", "0"}});
  return json;
}

Document json_of(const kv::Put& put) {
  const Document request{{"key", to_base64(put.key)},
                         {"value", to_base64(put.value)},
                         {"lease", std::to_string(put.lease)}};
  return {{"request_put", request}};
}

Document json_of(const kv::Delete& removal) {
  return {{"request_delete_range", span_of(removal.key, removal.end)}};
}

template <class... Kinds>
Document json_of(const std::vector<std::variant<Kinds...>>& items) {
  Document json = Document::array();
  for (const auto& item : items)
    json.push_back(std::visit([](const auto& one) { return json_of(one); }, item));
  return json;
}

/// One range goes without a transaction, which etcd would refuse when it is over its quota.
Message message_for(const kv::Read& read) {
  if (read.ranges.size() == 1) return {"kv/range", json_of(read.ranges.front()).text()};
  return {"kv/txn", Document{{"success", json_of(read.ranges)}}.text()};
}

Message message_for(const kv::Swap& swap) {
  const Document json{{"compare", json_of(swap.conditions)},
                      {"success", json_of(swap.changes)},
                      {"failure", json_of(swap.otherwise)}};
  return {"kv/txn", json.text()};
}

Message message_for(const kv::Watch& watch) {
  return {"watch", Document{{"create_request", span_of(watch.key, watch.end)}}.text()};
}

Message message_for(const kv::GrantLease& grant) {
  return {"lease/grant", Document{{"TTL", grant.seconds}}.text()};
}

Message message_for(const kv::RenewLease& renewal) {
  return {"lease/keepalive", Document{{"ID", std::to_string(renewal.lease)}}.text()};
}

Message message_for(const kv::ListMembers&) { return {"cluster/member/list", "{}"}; }
Message message_for(const kv::GetStatus&) { return {"maintenance/status", "{}"}; }

// etcd sends 64-bit numbers as strings, and leaves out whatever is zero, false or empty.

std::string text_in(JsonReader object, const char* key, const char* otherwise = "") {
  const auto member = object.member(key);
  return member ? member->text() : otherwise;
}

std::int64_t number_in(JsonReader object, const char* key) {
  return std::stoll(text_in(object, key, "0"));
}

bool flag_in(JsonReader object, const char* key) {
  const auto member = object.member(key);
  return member && member->flag();
}

std::vector<JsonReader> list_in(JsonReader object, const char* key) {
  const auto member = object.member(key);
  return member ? member->items() : std::vector<JsonReader>();
}

kv::Entry entry_of(JsonReader pair) {
  return {from_base64(pair.at("key").text()), from_base64(text_in(pair, "value")),
          number_in(pair, "mod_revision"), number_in(pair, "lease")};
}

kv::Found found_in(JsonReader range) {
  kv::Found found{.count = number_in(range, "count")};
  for (const JsonReader pair : list_in(range, "kvs")) found.entries.push_back(entry_of(pair));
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
  // The gateway reaches etcd itself with the server's certificate.
  if (has("connection error") && (has("tls:") || has("x509:") || has("handshake"))) {
    return {{kv::Fault{
        .message = format("the gateway cannot reach its own member ({}); with --client-cert-auth, "
                          "etcd's server certificate needs the extended key usage clientAuth",
                          message),
        .about_certificates = true}}};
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
                 "; this agent's role does not allow it: an order needs admin.join, and a lock "
                 "needs node.join or admin.join");
  if (has("authentication failed"))
    return {{kv::Fault{.kind = Kind::not_now, .message = message, .about_password = true}}};
  if (has("too large") || has("larger than max") || has("too many operations"))
    return fault(Kind::refused, Code::limit, "");
  if (has("duplicate key") || has("key is not provided"))
    return fault(Kind::refused, Code::internal, "");
  const bool not_now = has("lease not found") || has("too many requests") || has("compacted");
  return fault(not_now ? Kind::not_now : Kind::unknown, Code::unavailable, "");
}

Answer answer_of(JsonReader whole) {
  const JsonReader json = whole.member("result").value_or(whole);
  // A stream wraps its error, and etcd 3.6 has no "error" beside "code" and "message".
  if (!json.member("header"))
    return failure((json.member("message") ? json : json.at("error")).at("message").text());
  if (flag_in(json, "canceled"))
    return failure(
        format("a watch was cancelled: {}", text_in(json, "cancel_reason", "compacted")));

  const JsonReader header = json.at("header");
  kv::Reply reply{.cluster_id = text_in(header, "cluster_id"),
                  .member_id = text_in(header, "member_id"),
                  .revision = number_in(header, "revision"),
                  .succeeded = flag_in(json, "succeeded"),
                  .lease = number_in(json, "TTL") > 0 ? number_in(json, "ID") : 0,
                  .lease_seconds = number_in(json, "TTL"),
                  .database_bytes = number_in(json, "dbSize")};
  if (!json.member("responses")) reply.ranges.push_back(found_in(json));
  for (const JsonReader response : list_in(json, "responses")) {
    if (const auto range = response.member("response_range"))
      reply.ranges.push_back(found_in(*range));
  }
  for (const JsonReader event : list_in(json, "events")) {
    reply.events.push_back(entry_of(event.at("kv")));
    reply.events.back().deleted = text_in(event, "type") == "DELETE";
  }
  for (const JsonReader member : list_in(json, "members")) {
    if (flag_in(member, "isLearner")) continue;
    kv::Member& voter = reply.voters.emplace_back(kv::Member{member.at("ID").text()});
    for (const JsonReader url : list_in(member, "clientURLs")) voter.urls.push_back(url.text());
  }
  return {.reply = std::move(reply), .token = text_in(json, "token")};
}

}  // namespace

Message encode(const kv::Query& query) {
  return std::visit([](const auto& each) { return message_for(each); }, query);
}

Message authenticate(const std::string& user, const std::string& password) {
  return {"auth/authenticate", Document{{"name", user}, {"password", password}}.text()};
}

Answer parse(std::string_view body) {
  try {
    Answer answer;
    read_json(body, [&](JsonReader json) { answer = answer_of(json); });
    return answer;
  } catch (const std::exception&) {
    if (body.find("CommonName") != std::string_view::npos) {
      return {
          {kv::Fault{.message = "with authentication on, the gateway refuses a client certificate "
                                "that has a common name; give etcd-cert one without",
                     .about_certificates = true}}};
    }
    return {{kv::Fault{.message = format("not an answer of etcd's JSON gateway: '{}'",
                                         trim(body.substr(0, 120)))}}};
  }
}

std::optional<std::int64_t> bytes_in(std::string_view metrics, std::string_view metric) {
  const std::string name = format("\n{} ", metric);
  const std::size_t at = metrics.find(name);
  if (at == std::string_view::npos) return std::nullopt;
  const double bytes =
      std::strtod(std::string(metrics.substr(at + name.size(), 32)).c_str(), nullptr);
  return bytes >= 1 && bytes < 1e18 ? std::optional(static_cast<std::int64_t>(bytes))
                                    : std::nullopt;
}

}  // namespace nodelock::fleet::gateway
