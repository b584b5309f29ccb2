#include "agent/fleet/kubernetes/rest/rest_json.h"

#include <ctime>

#include "agent/fleet/http/access.h"
#include "protocol/base/json.h"
#include "protocol/base/messages.h"
#include "protocol/base/text.h"

namespace nodelock::fleet::kube {
namespace {

constexpr std::string_view key_prefix = "nodelock/";
constexpr int leases_per_page = 500;

Document json_of(const Texts& texts, const Texts& others = {}) {
  Document json = Document::object();
  for (const auto& [key, value] : others) json.set(key, value);
  for (const auto& [key, value] : texts) json.set(format("{}{}", key_prefix, key), value);
  return json;
}

std::string selector_of(const Texts& labels) {
  std::vector<std::string> terms;
  for (const auto& [key, value] : labels)
    terms.push_back(format("{}{}={}", key_prefix, key, value));
  return url_escaped(joined(terms, ","));
}

void read_texts(std::optional<JsonReader> json, Texts& own, Texts& others) {
  for (const std::string& key : json ? json->keys() : std::vector<std::string>()) {
    std::string& text =
        key.starts_with(key_prefix) ? own[key.substr(key_prefix.size())] : others[key];
    text = json->at(key.c_str()).text();
  }
}

std::string text_at(std::optional<JsonReader> json, const char* key) {
  const auto member = json ? json->member(key) : std::nullopt;
  return member && member->is_text() ? member->text() : "";
}

std::string body_of(const Lease& lease) {
  Document metadata{{"name", lease.name},
                    {"labels", json_of(lease.labels, lease.other_labels)},
                    {"annotations", json_of(lease.annotations, lease.other_annotations)}};
  if (lease.exists()) metadata.merge({{"uid", lease.uid}, {"resourceVersion", lease.version}});
  if (lease.owner) {
    Document owners = Document::array();
    owners.push_back({{"apiVersion", "v1"},
                      {"kind", "Node"},
                      {"name", lease.owner->node},
                      {"uid", lease.owner->uid}});
    metadata.set("ownerReferences", owners);
  }
  Document spec{{"holderIdentity", lease.holder}};
  if (lease.renewed) spec.set("renewTime", format_utc(*lease.renewed, "%Y-%m-%dT%H:%M:%S.000000Z"));
  return Document{{"apiVersion", "coordination.k8s.io/v1"},
                  {"kind", "Lease"},
                  {"metadata", metadata},
                  {"spec", spec}}
      .text();
}

Lease lease_in(JsonReader json) {
  const JsonReader metadata = json.at("metadata");
  Lease lease{.name = metadata.at("name").text(),
              .uid = metadata.at("uid").text(),
              .version = metadata.at("resourceVersion").text(),
              .holder = text_at(json.member("spec"), "holderIdentity")};
  read_texts(metadata.member("labels"), lease.labels, lease.other_labels);
  read_texts(metadata.member("annotations"), lease.annotations, lease.other_annotations);
  if (std::tm time{}; strptime(text_at(json.member("spec"), "renewTime").c_str(),
                               "%Y-%m-%dT%H:%M:%S", &time) != nullptr)
    lease.renewed = WallTime{std::chrono::seconds{timegm(&time)}};
  if (const auto owners = metadata.member("ownerReferences")) {
    for (const JsonReader owner : owners->items())
      lease.owner = {text_at(owner, "name"), text_at(owner, "uid")};
  }
  return lease;
}

Reply read_reply(int status, JsonReader json) {
  Reply reply{status, text_at(json, "message")};
  if (!reply.is_good()) return reply;
  if (text_at(json, "kind") == "LeaseList") {
    for (const JsonReader item : json.at("items").items()) reply.leases.push_back(lease_in(item));
    reply.next = text_at(json.at("metadata"), "continue");
    reply.version = text_at(json.at("metadata"), "resourceVersion");
  } else if (text_at(json, "kind") == "Status") {
    reply.leases.emplace_back();  // the answer to a deletion
  } else {
    reply.leases.push_back(lease_in(json));
  }
  return reply;
}

Reply unreadable(int status, std::string_view body) {
  // A 404 from anything but the API server must not pass for a free lock.
  const bool is_telling = status == 429 || status / 100 == 5;
  return {is_telling ? status : 0, format("HTTP {}: {}", status, trim(shortened(body, 200)))};
}

}  // namespace

Message message_for(const Query& query, const std::string& name_space) {
  const std::string leases =
      format("/apis/coordination.k8s.io/v1/namespaces/{}/leases", name_space);
  const auto one = [&](const std::string& name) {
    return format("{}/{}", leases, url_escaped(name));
  };
  return std::visit(
      Overloaded{
          [&](const Get& get) { return Message{"GET", one(get.name)}; },
          [&](const Create& create) { return Message{"POST", leases, body_of(create.lease)}; },
          [&](const Replace& replace) {
            return Message{"PUT", one(replace.lease.name), body_of(replace.lease)};
          },
          [&](const Annotate& change) {
            const Document metadata{{"annotations", json_of(change.annotations)}};
            return Message{"PATCH", one(change.name), Document{{"metadata", metadata}}.text()};
          },
          [&](const Delete& removal) {
            const Document conditions{{"uid", removal.uid}, {"resourceVersion", removal.version}};
            return Message{"DELETE", one(removal.name),
                           Document{{"preconditions", conditions}}.text()};
          },
          [&](const Select& select) {
            return Message{
                "GET", format("{}?limit={}&labelSelector={}&continue={}", leases, leases_per_page,
                              selector_of(select.labels), url_escaped(select.from))};
          },
          [&](const Follow& follow) {
            if (follow.name.empty()) {
              return Message{
                  "GET",
                  format("{}?watch=1&allowWatchBookmarks=true&labelSelector={}&resourceVersion={}",
                         leases, selector_of(follow.labels), url_escaped(follow.version))};
            }
            return Message{"GET", format("{}?watch=1&fieldSelector={}", leases,
                                         url_escaped("metadata.name=" + follow.name))};
          },
          [&](const GetNode& node) {
            return Message{"GET", "/api/v1/nodes/" + url_escaped(node.name)};
          }},
      query);
}

Reply reply_in(int status, std::string_view body) {
  Reply reply;
  try {
    read_json(body, [&](JsonReader json) {
      reply = text_at(json, "kind").empty() ? unreadable(status, body) : read_reply(status, json);
    });
  } catch (const std::exception&) {
    return unreadable(status, body);
  }
  return reply;
}

Reply event_in(std::string_view line) {
  Reply reply;
  try {
    read_json(line, [&](JsonReader json) {
      const std::string type = json.at("type").text();
      const JsonReader object = json.at("object");
      if (type == "BOOKMARK") {
        reply = {.status = 200, .version = object.at("metadata").at("resourceVersion").text()};
        return;
      }
      reply =
          read_reply(type == "ERROR" ? static_cast<int>(object.at("code").number()) : 200, object);
      reply.is_deletion = type == "DELETED";
    });
  } catch (const std::exception&) {
    return unreadable(200, line);
  }
  return reply;
}

}  // namespace nodelock::fleet::kube
