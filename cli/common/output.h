// What the client programs write to stdout.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/base/json.h"
#include "protocol/base/messages.h"

namespace nodelock::cli {

/// Throws Failure(storage) if stdout does not take all of it.
void print(std::string_view text);

/// Returns {"error": {…}}.
Document document_of(const Error& error);

/// The cells that `history` and `watch` show.
std::vector<std::string> event_row(const Event& event);

/// Aligned columns. Cells are made printable.
class Table {
 public:
  Table() = default;
  explicit Table(std::vector<std::string> heading) { add(std::move(heading)); }
  void add(std::vector<std::string> row);
  std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::size_t> widths_;
};

}  // namespace nodelock::cli
