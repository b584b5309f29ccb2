// `request`.
#include "cli/reboot/commands/commands.h"
#include "cli/reboot/commands/order_report.h"
#include "cli/reboot/service/state_dir.h"

namespace nodelock::reboot {
namespace {

bool has_had_its_reboot(const RebootRequest& request, const StateDir& folder) {
  const Stamp now = stamp_now();
  if (request.at.same_boot(now)) return false;
  const State state = folder.state();
  const auto& attempt = state.attempt;
  return request.at == state.answered_request ||
         (attempt && attempt->step == Step::rebooting && !attempt->at.same_boot(now));
}

}  // namespace

int order_request(const CommandLine& line) {
  line.require_good_config();
  const StateDir folder(line.settings.state_dir);
  const Fd lock = folder.lock_for_order();
  const auto earlier = folder.orders().request;
  RebootRequest request{stamp_now(), line.reason, line.now};
  const bool stands = earlier && !has_had_its_reboot(*earlier, folder);
  if (stands) {
    request.now = request.now || earlier->now;
    if (request.reason.empty()) request.reason = earlier->reason;
    request.first_given = earlier->first_given.value_or(earlier->at.wall);
  }
  folder.save(request);

  OrderReport report{
      .changed = !stands || request.now != earlier->now || request.reason != earlier->reason,
      .sentences = {"a reboot is requested"},
      .details = {{"now", request.now}, {"reason", request.reason}}};
  if (request.now && !line.now)
    report.sentences.emplace_back("the --now of the earlier request stands");
  return report.print(line);
}

}  // namespace nodelock::reboot
