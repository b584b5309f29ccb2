#include "protocol/base/failure.h"

namespace nodelock {

Failure::Failure(const Error& error) : error_(std::make_shared<Error>(error)) {}

Failure::Failure(Code code, std::string_view message)
    : Failure(Error{.code = code, .message = std::string(message)}) {}

const char* Failure::what() const noexcept { return error_->message.c_str(); }

bool is_too_new(const Error& refusal) {
  // The agents of versions 0.1 and 0.2 lack the field, and say it only in their message.
  return refusal.too_new.value_or(
      (refusal.code == Code::invalid && refusal.message.starts_with("unknown parameter '")) ||
      (refusal.code == Code::protocol && refusal.message.starts_with("unknown method '")));
}

}  // namespace nodelock
