// What happens to a node without an attempt: boots that the coordinator did not make, the loss of
// its state, and checks that begin to fail.
#pragma once

#include "cli/reboot/attempt/attempts.h"

namespace nodelock::reboot {

/// Call this before the needs have taken the present boot in.
void notice_boot(const Context& c);
/// Goes on with what the node's earlier row knows, and its state does not.
void read_back(const Context& c);
/// Opens an attempt that has no holds, and only checks the node and soaks it. It does nothing if an
/// attempt is open, or has checked the node in this boot.
void vet_boot(const Context& c, const std::string& reason);

/// Returns whether the health checks should run beside all else now.
bool watches_health(const Context& c);
void record_health(const Context& c);
/// Returns why the node is out of service outside an attempt, if it is.
Objection why_down(const Context& c);

}  // namespace nodelock::reboot
