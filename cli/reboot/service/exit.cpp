#include "cli/reboot/service/exit.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "cli/common/spawn.h"
#include "protocol/base/duration.h"

namespace nodelock::reboot {

Exit exit_of(int status, const std::string& program) {
  if (status < 0) {
    return {.code = status == -ENOENT ? 127 : 126,
            .text = format("could not be run: {}", cli::why_not_run(program, -status))};
  }
  if (WIFSIGNALED(status))
    return {.signal = WTERMSIG(status),
            .text = format("was killed by signal {}", WTERMSIG(status))};
  return {.code = WEXITSTATUS(status), .text = format("exited with {}", WEXITSTATUS(status))};
}

Exit unfinished(bool timed_out, Millis timeout) {
  return {.text =
              timed_out ? format("timed out after {}", format_duration(timeout)) : "was stopped"};
}

Fd OutputPipe::open() {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) == 0) fcntl(ends[0], F_SETFL, O_NONBLOCK);
  fd = Fd(ends[0]);
  tail_ = "\n";
  status_.clear();
  return Fd(ends[1]);
}

std::string OutputPipe::read() {
  constexpr std::size_t kept_bytes = 1024;
  constexpr std::size_t longest_status = 300;
  if (!fd) return "";
  std::string chunk(fcntl(fd.get(), F_GETPIPE_SZ), '\0');
  const ssize_t size = ::read(fd.get(), chunk.data(), chunk.size());
  if (size == 0) fd.reset();
  chunk.resize(std::max<ssize_t>(size, 0));
  tail_ += chunk;
  constexpr std::string_view lead = "\nSTATUS=";
  const std::string_view lines = std::string_view(tail_).substr(0, tail_.rfind('\n'));
  if (const std::size_t at = lines.rfind(lead); at != std::string_view::npos) {
    const std::string_view rest = lines.substr(at + lead.size());
    status_ = shortened(printable(trim(rest.substr(0, rest.find('\n')))), longest_status);
  }
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kept_bytes));
  return chunk;
}

std::string OutputPipe::last_lines() const {
  constexpr std::size_t kept_lines = 5;
  const auto lines = split(tail_, "\r\n");
  std::vector<std::string> kept;
  for (const auto line : std::span(lines).last(std::min(lines.size(), kept_lines)))
    kept.push_back(printable(line));
  return joined(kept, "\n");
}

}  // namespace nodelock::reboot
