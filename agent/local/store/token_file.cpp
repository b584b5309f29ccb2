#include "agent/local/store/token_file.h"

#include <fcntl.h>

#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {

Head TokenFile::read() const {
  const std::string text = read_file(path_, 64).value_or("");
  const auto words = split(text, " \n");
  if (words.size() != 2) return {};
  return {.next_token = parse_number(words[0]).value_or(1),
          .next_seq = parse_number(words[1]).value_or(1)};
}

void TokenFile::open() { file_ = Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)); }

void TokenFile::write(const Head& head) {
  const std::string text = format("{:019} {:019}\n", head.next_token, head.next_seq);
  std::ignore = pwrite(file_.get(), text.data(), text.size(), 0);
}

}  // namespace nodelock::local
