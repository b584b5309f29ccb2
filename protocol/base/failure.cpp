#include "protocol/base/failure.h"

namespace nodelock {

Failure::Failure(const Error& error) : error_(std::make_shared<Error>(error)) {}

Failure::Failure(Code code, std::string_view message)
    : Failure(Error{.code = code, .message = std::string(message)}) {}

const char* Failure::what() const noexcept { return error_->message.c_str(); }

}  // namespace nodelock
