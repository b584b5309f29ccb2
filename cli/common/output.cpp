#include "cli/common/output.h"

#include <algorithm>
#include <cerrno>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/wire/codec.h"

namespace nodelock::cli {
namespace {

std::size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(),
                       [](unsigned char c) { return (c & 0xc0U) != 0x80; });
}

}  // namespace

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) {
    throw Failure(Code::storage, format("cannot write to stdout: {}", errno_text(errno)));
  }
}

Document document_of(const Error& error) {
  return {{"error", Document::from_msgpack(encode_result(error))}};
}

std::vector<std::string> event_row(const Event& event) {
  return {format_utc(event.at, "%Y-%m-%dT%H:%M:%SZ"),
          std::string(name_of(event.kind)),
          event.name,
          std::to_string(event.token),
          event.owner,
          std::to_string(event.uid),
          event.by_uid ? format("(by uid {}) {}", *event.by_uid, event.reason) : event.reason};
}

void Table::add(std::vector<std::string> row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i] = printable(row[i]);
    widths_[i] = std::max(widths_[i], width_of(row[i]));
  }
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::string text;
  for (const auto& row : rows_) {
    std::size_t padding = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (!row[i].empty()) text.append(std::exchange(padding, 0), ' ').append(row[i]);
      padding += widths_[i] - width_of(row[i]) + 2;
    }
    text += '\n';
  }
  return text;
}

}  // namespace nodelock::cli
