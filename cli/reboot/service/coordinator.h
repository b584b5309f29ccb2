// The one process that makes passes on a state folder.
#pragma once

#include "cli/reboot/driver/driver.h"
#include "cli/reboot/service/linux_machine.h"

namespace nodelock::reboot {

class Coordinator {
 public:
  /// Throws Failure(busy) if another one uses the state folder.
  Coordinator(LinuxMachine& machine, bool service);

  /// Makes one pass, and logs how it ended.
  Plan make_pass(Trigger trigger);
  /// Makes passes until SIGTERM.
  void serve();

 private:
  LinuxMachine& machine_;
  Driver driver_;
  std::optional<std::string> logged_;
};

inline int exit_code_of(const Verdict& verdict) {
  return verdict.code ? exit_code(*verdict.code) : 0;
}

}  // namespace nodelock::reboot
