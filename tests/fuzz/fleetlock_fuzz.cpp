// Any body gives a call that the fleet agent would accept, or a refusal in the protocol's form.
#include "cli/fleetlock/core/handler.h"
#include "protocol/base/check.h"
#include "protocol/base/json.h"

using namespace nodelock;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const fleetlock::HttpRequest request{
      "POST", "/v1/pre-reboot", "true", {reinterpret_cast<const char*>(data), size}};
  bool served = false;
  const auto response = fleetlock::handle(request, {{"default"}}, [&](const fleetlock::Call& call) {
    validate(Acquire{.name = call.group.name, .owner = "o", .on_behalf_of = call.id});
    invariant(call.group.name == "default", "only a configured group is served");
    served = true;
    return fleetlock::HttpResponse{};
  });
  if (served) return 0;
  invariant(response.status / 100 == 4, "a bad request gets a 4xx");
  read_json(response.body, [](JsonReader body) {
    invariant(!body.at("kind").text().empty() && !body.at("value").text().empty(),
              "a refusal says why");
  });
  return 0;
}
