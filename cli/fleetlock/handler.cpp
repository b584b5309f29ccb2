#include "cli/fleetlock/handler.h"

#include <nlohmann/json.hpp>

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::fleetlock {
namespace {

using Json = nlohmann::json;

constexpr int most_depth = 8;

/// Discarded if it is not JSON, or is too deep.
Json parse(const std::string& body) {
  bool too_deep = false;
  Json json = Json::parse(
      body,
      [&](int depth, Json::parse_event_t, const Json&) {
        too_deep = too_deep || depth > most_depth;
        return !too_deep;
      },
      false);
  return too_deep ? Json(Json::value_t::discarded) : json;
}

std::string parameter(const Json& body, const char* name) {
  const auto parameters = body.find("client_params");
  if (parameters == body.end()) return "";
  const auto value = parameters->find(name);
  return value != parameters->end() && value->is_string() ? value->get<std::string>() : "";
}

HttpResponse bad_request(std::string_view why) { return refusal(400, "bad_request", why); }

}  // namespace

HttpResponse refusal(unsigned status, const char* kind, std::string_view value) {
  const Json json{{"kind", kind}, {"value", printable(value)}};
  return {status, json.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n'};
}

HttpResponse too_large() {
  return refusal(413, "bad_request", format("the body has more than {} bytes", most_body_bytes));
}

bool is_group_name(std::string_view name) {
  return !name.empty() && name.find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-") ==
                              std::string_view::npos;
}

HttpResponse handle(const HttpRequest& request, const std::vector<rollout::Group>& groups,
                    const std::function<HttpResponse(const Call&)>& serve) {
  const bool takes = request.path == "/v1/pre-reboot";
  if (!takes && request.path != "/v1/steady-state")
    return refusal(404, "bad_request", "the paths are /v1/pre-reboot and /v1/steady-state");
  if (request.method != "POST") return refusal(405, "bad_request", "the method must be POST");
  if (request.protocol_header != "true")
    return bad_request("the header 'fleet-lock-protocol: true' is missing");
  if (request.body.size() > most_body_bytes) return too_large();

  const Json body = parse(request.body);
  if (!body.is_object())
    return bad_request(format("the body is not a JSON object of at most {} levels", most_depth));
  const std::string id = parameter(body, "id");
  if (id.empty() || id.size() > limits::name_bytes || has_control(id)) {
    return bad_request(
        "client_params.id must be 1 to 255 bytes of text, without control characters");
  }
  const std::string name = parameter(body, "group");
  if (!is_group_name(name))
    return bad_request("client_params.group must consist of letters, digits, dots and hyphens");
  for (const rollout::Group& group : groups) {
    if (group.name == name)
      return serve({takes ? Call::Kind::pre_reboot : Call::Kind::steady_state, id, group});
  }
  return refusal(400, "unknown_group", format("this server has no group {}", shortened(name, 64)));
}

}  // namespace nodelock::fleetlock
