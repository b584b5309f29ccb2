#pragma once

#include <exception>
#include <memory>
#include <string>
#include <utility>

#include "protocol/base/messages.h"

namespace nodelock {

/// The one exception type: an Error on its way to a reply or an exit code.
class Failure : public std::exception {
 public:
  explicit Failure(const Error& error);
  Failure(Code code, std::string_view message);

  const Error& error() const { return *error_; }
  Code code() const { return error_->code; }
  const char* what() const noexcept override;

 private:
  std::shared_ptr<const Error> error_;
};

constexpr int exit_code(Code code) {
  switch (code) {
    case Code::invalid:
      return 64;
    case Code::conflict:
      return 65;
    case Code::not_held:
      return 66;
    case Code::unavailable:
      return 69;
    case Code::internal:
      return 70;
    case Code::limit:
      return 73;
    case Code::storage:
      return 74;
    case Code::busy:
      return 75;
    case Code::protocol:
      return 76;
    case Code::denied:
      return 77;
    case Code::config:
      return 78;
    case Code::lost:
      return 79;
    case Code::failed:
      return 80;
    case Code::halted:
      return 81;
  }
  return 70;
}

/// Returns whether a change that was answered with `code` may have happened all the same.
constexpr bool outcome_unknown(Code code) {
  return code == Code::unavailable || code == Code::storage;
}

}  // namespace nodelock
