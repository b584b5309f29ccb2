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

void write_span(JsonWriter json, const std::string& key, const std::string& end) {
  json.add_member("key").set(to_base64(key));
  json.add_member("range_end").set(to_base64(end));
}

void write(JsonWriter json, const kv::Range& range) {
  write_span(json, range.key, range.end);
  json.add_member("limit").set(range.limit);
  json.add_member("keys_only").set(range.keys_only);
  json.add_member("revision").set(std::to_string(range.revision));
  if (range.descending) json.add_member("sort_order").set("DESCEND");
}

void write(JsonWriter json, const std::vector<kv::Range>& ranges) {
  json.make_array();
  for (const kv::Range& range : ranges) write(json.add_item().add_member("request_range"), range);
}

void write(JsonWriter json, const kv::Unchanged& condition) {
  json.add_member("key").set(to_base64(condition.key));
  json.add_member("target").set("MOD");
  json.add_member("result").set("EQUAL");
  json.add_member("mod_revision").set(std::to_string(condition.revision));
}

void write(JsonWriter json, const kv::Below& condition) {
  json.add_member("key").set(to_base64(condition.key));
  json.add_member("target").set("VALUE");
  json.add_member("result").set("LESS");
  json.add_member("value").set(to_base64(condition.bound));
}

void write(JsonWriter json, const kv::Equal& condition) {
  json.add_member("key").set(to_base64(condition.key));
  json.add_member("target").set("VALUE");
  json.add_member("result").set("EQUAL");
  json.add_member("value").set(to_base64(condition.value));
}

void write(JsonWriter json, const kv::Empty& condition) {
  write_span(json, condition.key, condition.end);
  json.add_member("target").set("CREATE");
  json.add_member("result").set("EQUAL");
  json.add_member("create_revision").set("0");
}

void write(JsonWriter json, const kv::Put& put) {
  JsonWriter request = json.add_member("request_put");
  request.add_member("key").set(to_base64(put.key));
  request.add_member("value").set(to_base64(put.value));
  request.add_member("lease").set(std::to_string(put.lease));
}

void write(JsonWriter json, const kv::Delete& removal) {
  write_span(json.add_member("request_delete_range"), removal.key, removal.end);
}

// Each of these writes the body of a query, and returns its path.

/// One range goes without a transaction, which etcd would refuse when it is over its quota.
const char* write_query(JsonWriter json, const kv::Read& read) {
  if (read.ranges.size() == 1) {
    write(json, read.ranges.front());
    return "kv/range";
  }
  write(json.add_member("success"), read.ranges);
  return "kv/txn";
}

const char* write_query(JsonWriter json, const kv::Swap& swap) {
  for (const auto& each : swap.conditions)
    std::visit([&](const auto& one) { write(json.add_member("compare").add_item(), one); }, each);
  for (const auto& each : swap.changes)
    std::visit([&](const auto& one) { write(json.add_member("success").add_item(), one); }, each);
  write(json.add_member("failure"), swap.otherwise);
  return "kv/txn";
}

const char* write_query(JsonWriter json, const kv::Watch& watch) {
  write_span(json.add_member("create_request"), watch.key, "");
  return "watch";
}

const char* write_query(JsonWriter json, const kv::GrantLease& grant) {
  json.add_member("TTL").set(grant.seconds);
  return "lease/grant";
}

const char* write_query(JsonWriter json, const kv::RenewLease& renewal) {
  json.add_member("ID").set(std::to_string(renewal.lease));
  return "lease/keepalive";
}

const char* write_query(JsonWriter json, const kv::ListMembers&) {
  json.make_object();
  return "cluster/member/list";
}

const char* write_query(JsonWriter json, const kv::GetStatus&) {
  json.make_object();
  return "maintenance/status";
}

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
                 "; this agent's role must be able to read and write its prefix");
  if (has("too large") || has("larger than max") || has("too many operations"))
    return fault(Kind::refused, Code::limit, "");
  if (has("duplicate key") || has("key is not provided"))
    return fault(Kind::refused, Code::internal, "");
  const bool not_now = has("lease not found") || has("too many requests") ||
                       has("authentication failed") || has("compacted");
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
  Message message{};
  message.body = write_json([&](JsonWriter json) {
    message.path = std::visit([&](const auto& each) { return write_query(json, each); }, query);
  });
  return message;
}

Message authenticate(const std::string& user, const std::string& password) {
  return {"auth/authenticate", write_json([&](JsonWriter json) {
            json.add_member("name").set(user);
            json.add_member("password").set(password);
          })};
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

std::optional<std::int64_t> quota_in(std::string_view metrics) {
  constexpr std::string_view name = "\netcd_server_quota_backend_bytes ";
  const std::size_t at = metrics.find(name);
  if (at == std::string_view::npos) return std::nullopt;
  const double bytes =
      std::strtod(std::string(metrics.substr(at + name.size(), 32)).c_str(), nullptr);
  return bytes >= 1 && bytes < 1e18 ? std::optional(static_cast<std::int64_t>(bytes))
                                    : std::nullopt;
}

}  // namespace nodelock::fleet::gateway
