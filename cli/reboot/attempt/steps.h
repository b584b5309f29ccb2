// The inside of go_on() and on_completion(). A function that enters another step has destroyed the
// step that it was given.
#pragma once

#include "cli/reboot/attempt/attempts.h"
#include "cli/reboot/conditions/conditions.h"
#include "cli/reboot/conditions/locks.h"

namespace nodelock::reboot {

// attempts.cpp
void enter(const Context& c, Step next);
/// Goes on with abort.d, the health checks or the release, as far as each is needed.
Next call_off(const Context& c, const Verdict& why);
/// Also notes a folder of hooks that cannot be used.
Next next_hook(const Context& c, const HookRun& hooks, Stage stage, const Verdict& meanwhile);
void remember_orders(const Context& c);
/// Returns whether there is such an order, and it came after remember_orders().
bool is_new(const Context& c, const Order* order);

// leaving.cpp
Next go_on(const Context& c, Locking& step);
Next go_on(const Context& c, Preparing& step);
void on_renewal(const Context& c, const Completion& done);
/// Returns what is against going on, as far as that is known without asking anyone.
Objection reason_to_stop(const Context& c);
Verdict while_preparing(const Attempt& attempt);

// working.cpp
Next go_on(const Context& c, Rebooting& step);
Next go_on(const Context& c, Acting& step);
void on_reboot_command(const Context& c, const Completion& done);
void end_action(const Context& c, const std::optional<std::string>& failure,
                const Transcript& output = {});

// maintaining.cpp
Next go_on(const Context& c, Maintaining& step);
void on_extension(const Context& c, const Completion& done);

// returning.cpp
Next go_on(const Context& c, ActionFailed& step);
Next go_on(const Context& c, Aborting& step);
Next go_on(const Context& c, Returned& step);
Next go_on(const Context& c, Checking& step);
Next go_on(const Context& c, Healthy& step);
Next go_on(const Context& c, Soaking& step);
/// Returns what comes before the work of any of those steps, or of the release.
Next before_returning(const Context& c);
void on_health(const Context& c, const Completion& done);
/// The hooks and the health checks then decide whether the node is back in service.
void accept_failed_action(const Context& c);
Verdict while_finishing(const Context& c);
/// The attempt stays open, and keeps its holds until their deadline. A later pass tries again.
Decision end_in_trouble(const Context& c, const Verdict& why);

// releasing.cpp
Next go_on(const Context& c, Releasing& step);
Decision release_of(const Context& c, const LockName& lock);
Verdict cannot_release(const Attempt& attempt, const LockName& lock, const Error& error);
void on_release(const Context& c, const LockName& lock, const Completion& done);

}  // namespace nodelock::reboot
