#include "protocol/program/log.h"

#include <sys/stat.h>

#include <cerrno>
#include <climits>

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock {
namespace {

bool logs_to_journal() {
  struct stat stream{};
  return fstat(STDERR_FILENO, &stream) == 0 &&
         environment("JOURNAL_STREAM") == format("{}:{}", stream.st_dev, stream.st_ino);
}

std::optional<std::string> backlog;

}  // namespace

LogBacklog::LogBacklog() { backlog.emplace(); }

LogBacklog::~LogBacklog() {
  if (drain() && fork() == 0) {
    close(STDOUT_FILENO);
    _exit(write_all(STDERR_FILENO, *backlog) ? 0 : 1);
  }
  backlog.reset();
}

bool LogBacklog::drain() {
  if (!backlog) return false;
  std::string& bytes = *backlog;
  for (pollfd stream{STDERR_FILENO, POLLOUT, 0}; !bytes.empty() && poll(&stream, 1, 0) > 0;) {
    const ssize_t size =
        write(STDERR_FILENO, bytes.data(), std::min<std::size_t>(bytes.size(), PIPE_BUF));
    if (size < 0 && errno == EAGAIN) break;
    bytes.erase(0, size < 0 ? bytes.size() : size);
  }
  return !bytes.empty();
}

void log_bytes(std::string_view bytes) {
  constexpr std::size_t most_kept = 4 << 20;
  if (backlog) {
    *backlog += bytes;
  } else {
    write_all(STDERR_FILENO, bytes);
  }
  if (LogBacklog::drain() && backlog->size() > most_kept)
    backlog->replace(0, most_kept / 2, "\n[a part is missing here, since nobody read the log]\n");
}

void log(Priority priority, std::string_view message) {
  static const bool journal = logs_to_journal();
  const std::string prefix = journal ? format("<{}>", static_cast<int>(priority))
                                     : format("{}: ", program_invocation_short_name);
  log_bytes(format("{}{}\n", prefix, printable(message)));
}

}  // namespace nodelock
