#include "cli/reboot/service/health_watch.h"

#include "cli/reboot/inputs/shell_line.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

void HealthWatch::follow(const Settings* settings) {
  const std::vector<std::string> checks =
      settings != nullptr ? settings->health_checks : std::vector<std::string>();
  if (checks != checks_) *this = {};
  if (settings == nullptr) return;
  checks_ = checks;
  timeout_ = settings->command_timeout;
  period_ = std::clamp<Millis>(settings->period, 1s, 15s);
  step();
}

void HealthWatch::step() {
  if (running_) {
    const auto status = running_->status();
    output_.read();
    if (!status && boot_now() < give_up_) return;
    Exit exit = status ? exit_of(*status, "/bin/sh") : unfinished(true, timeout_);
    exit.explain(output_.last_status());
    if (exit.code) running_->leave_the_rest();
    running_.reset();
    const std::string& check = checks_.at(next_++);
    if (!exit.good()) {
      end_round(failed(Cause::health,
                       format("the health check '{}' {}", program_of(check), exit.text),
                       {output_.last_lines(), check}));
    } else if (next_ == checks_.size()) {
      end_round(std::nullopt);
    }
  }
  if (checks_.empty() || boot_now() < due_) return;
  running_.emplace(cli::Command{{"/bin/sh", "-c", checks_.at(next_)}}, output_.open().get(), -1);
  give_up_ = boot_now() + timeout_;
}

void HealthWatch::end_round(const std::optional<Verdict>& failure) {
  has_changed_ =
      has_changed_ || (last_round_ && last_round_->failure.has_value() != failure.has_value());
  last_round_ = {failure};
  next_ = 0;
  due_ = boot_now() + (failure ? std::min<Millis>(period_, 2s) : period_);
}

std::vector<int> HealthWatch::descriptors() const {
  return running_ ? std::vector{running_->fd(), output_.fd.get()} : std::vector<int>();
}

}  // namespace nodelock::reboot
