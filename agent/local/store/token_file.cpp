#include "agent/local/store/token_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <csetjmp>
#include <csignal>

#include "agent/local/store/checksum.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::local {
namespace {

constexpr std::size_t token_file_bytes = 57;

std::string text_of(Token next_token, std::int64_t next_seq) {
  return format("{:019} {:019} {:016x}\n", next_token, next_seq,
                Checksum::of(std::tuple(next_token, next_seq)));
}

std::atomic<sigjmp_buf*> on_bus_error;

/// Returns false if the kernel refuses the write, as it does once the file has been emptied.
bool copy_to_mapping(char* mapping, const std::string& text) {
  sigjmp_buf refused;
  const bool copies = sigsetjmp(refused, 0) == 0;
  if (copies) {
    on_bus_error = &refused;
    text.copy(mapping, text.size());
  }
  on_bus_error = nullptr;
  return copies;
}

void catch_bus_errors() {
  struct sigaction action{};
  action.sa_flags = SA_NODEFER;
  action.sa_handler = [](int) {
    if (sigjmp_buf* target = on_bus_error) siglongjmp(*target, 1);
    std::signal(SIGBUS, SIG_DFL);
  };
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace

void TokenFile::Unmap::operator()(char* bytes) const { munmap(bytes, token_file_bytes); }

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
  if (!mapping_ || !copy_to_mapping(mapping_.get(), text)) write_and_map(text);
}

void TokenFile::write_and_map(const std::string& text) {
  mapping_.reset();
  const Fd file(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (pwrite(file.get(), text.data(), text.size(), 0) != std::ssize(text) ||
      ftruncate(file.get(), std::ssize(text)) != 0)
    return;
  catch_bus_errors();
  void* bytes = mmap(nullptr, token_file_bytes, PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (bytes != MAP_FAILED) mapping_.reset(static_cast<char*>(bytes));
}

}  // namespace nodelock::local
