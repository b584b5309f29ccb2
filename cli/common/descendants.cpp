#include "cli/common/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "protocol/base/text.h"

namespace nodelock::cli {

std::vector<Descendant> descendants(const std::vector<Descendant>& except) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::read_symlink("/proc/self", error) != std::to_string(getpid())) return {};

  // All of /proc, because its `children` files need a kernel option.
  std::multimap<pid_t, Descendant> children;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto pid =
        static_cast<pid_t>(parse_number(entry->path().filename().native()).value_or(0));
    if (std::any_of(except.begin(), except.end(),
                    [&](const Descendant& each) { return each.pid == pid; }))
      continue;
    if (const auto info = pid != 0 ? process_info(pid) : std::nullopt) {
      children.emplace(info->parent, Descendant{pid, *info});
    }
  }
  std::vector<Descendant> found;
  for (std::size_t next = 0; next <= found.size(); ++next) {
    const pid_t parent = next == 0 ? getpid() : found[next - 1].pid;
    while (auto child = children.extract(parent)) found.push_back(std::move(child.mapped()));
  }
  return found;
}

Orphans::Orphans() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (siginfo_t any{}; waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0)
    earlier_ = descendants();
}

// The parent-death signal is not enough: it reaches only the command itself, and a change of uid
// clears it.
bool Orphans::kill_any() const {
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  const auto orphans = descendants(earlier_);
  for (const Descendant& orphan : orphans) kill(orphan.pid, SIGKILL);
  return !orphans.empty();
}

bool Orphans::end_all() const {
  for (const BootTime give_up = boot_now() + 5s; kill_any(); poll_until({}, boot_now() + 10ms)) {
    if (boot_now() >= give_up) return false;
  }
  return true;
}

}  // namespace nodelock::cli
