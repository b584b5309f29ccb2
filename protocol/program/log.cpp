#include "protocol/program/log.h"

#include <sys/stat.h>

#include <cerrno>

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock {
namespace {

bool logs_to_journal() {
  struct stat stream{};
  return fstat(STDERR_FILENO, &stream) == 0 &&
         environment("JOURNAL_STREAM") == format("{}:{}", stream.st_dev, stream.st_ino);
}

}  // namespace

void log(Priority priority, std::string_view message) {
  static const bool journal = logs_to_journal();
  const std::string prefix = journal ? format("<{}>", static_cast<int>(priority))
                                     : format("{}: ", program_invocation_short_name);
  write_all(STDERR_FILENO, format("{}{}\n", prefix, printable(message)));
}

}  // namespace nodelock
