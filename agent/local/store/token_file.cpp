#include "agent/local/store/token_file.h"

#include "agent/local/store/checksum.h"
#include "agent/local/store/files.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

std::string text_of(Token next_token, std::int64_t next_seq) {
  return format("{:019} {:019} {:016x}\n", next_token, next_seq,
                Checksum::of(std::tuple(next_token, next_seq)));
}

}  // namespace

TokenFile::Numbers TokenFile::read() const {
  const std::string text = read_file(path_, 64).value_or("");
  const auto words = split(text, " \n");
  if (words.size() < 2) return {};
  Numbers numbers{parse_number(words[0]).value_or(1), parse_number(words[1]).value_or(1)};
  numbers.checked = text == text_of(numbers.next_token, numbers.next_seq);
  // Version 0.2 writes its line over the start of the file.
  const bool is_old = split(text.substr(0, text.find('\n')), " ").size() == 2;
  return numbers.checked || is_old ? numbers : Numbers{};
}

void TokenFile::write(const Head& head) {
  const std::string text = text_of(head.next_token, head.next_seq);
  const bool is_first = !file_;
  if (is_first) file_ = open_in_place(path_);
  const bool is_written = pwrite(file_.get(), text.data(), text.size(), 0) == std::ssize(text);
  if (!is_written || (is_first && ftruncate(file_.get(), std::ssize(text)) != 0)) file_.reset();
}

}  // namespace nodelock::local
