#include "cli/fleetlock/core/handler.h"

#include "protocol/base/json.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"

namespace nodelock::fleetlock {
namespace {

constexpr int most_depth = 8;

/// Returns the text of a member of client_params, or "" if there is none.
std::string parameter(JsonReader body, const char* name) {
  const auto parameters = body.member("client_params");
  const auto value =
      parameters && parameters->is_object() ? parameters->member(name) : std::nullopt;
  return value && value->is_text() ? value->text() : "";
}

HttpResponse bad_request(std::string_view why) { return refusal(400, "bad_request", why); }

}  // namespace

HttpResponse refusal(unsigned status, const char* kind, std::string_view value) {
  return {status, Document{{"kind", kind}, {"value", printable(value)}}.line()};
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
  // Clients join their base URL to the path in different ways, and a proxy may keep its prefix.
  const auto segments = split(request.path, "/");
  const bool is_v1 = segments.size() >= 2 && segments[segments.size() - 2] == "v1";
  const bool takes = is_v1 && segments.back() == "pre-reboot";
  if (!takes && !(is_v1 && segments.back() == "steady-state"))
    return refusal(404, "bad_request", "the paths are /v1/pre-reboot and /v1/steady-state");
  if (request.method != "POST") return refusal(405, "bad_request", "the method must be POST");
  if (request.protocol_header != "true")
    return bad_request("the header 'fleet-lock-protocol: true' is missing");
  if (request.body.size() > most_body_bytes) return too_large();

  std::string id;
  std::string name;
  try {
    const auto read = [&](JsonReader body) {
      id = parameter(body, "id");
      name = parameter(body, "group");
    };
    read_json(request.body, read, most_depth);
  } catch (const std::exception&) {
    return bad_request(format("the body is not a JSON object of at most {} levels", most_depth));
  }
  if (id.empty() || id.size() > limits::name_bytes || has_control(id)) {
    return bad_request(
        "client_params.id must be 1 to 255 bytes of text, without control characters");
  }
  if (!is_group_name(name))
    return bad_request("client_params.group must consist of letters, digits, dots and hyphens");
  for (const rollout::Group& group : groups) {
    if (group.name == name)
      return serve({takes ? Call::Kind::pre_reboot : Call::Kind::steady_state, id, group});
  }
  return refusal(400, "unknown_group", format("this server has no group {}", shortened(name, 64)));
}

}  // namespace nodelock::fleetlock
