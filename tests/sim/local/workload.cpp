#include "tests/sim/local/workload.h"

#include "protocol/base/phrases.h"
#include "protocol/base/text.h"
#include "protocol/wire/fields.h"
#include "tests/sim/local/checker.h"

namespace nodelock::sim {
namespace {

template <class T>
std::string text_of(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? text_of(*value) : "";
  } else if constexpr (requires { value.count(); }) {
    return text_of(value.count());
  } else if constexpr (std::is_enum_v<T>) {
    return value == T{} ? "" : std::string(name_of(value));
  } else if constexpr (std::is_same_v<T, Cursor>) {
    return value.text;
  } else {
    return value == T{} ? "" : format("{}", value);
  }
}

}  // namespace

Millis Workload::span() {
  return Millis{1 + dice_.below(dice_.one_in(8) ? longest_ttl.count() : 5000)};
}

Acquire Workload::acquire(std::string name, std::string owner) {
  Acquire request{.name = std::move(name), .owner = std::move(owner), .ttl = span()};
  if (dice_.one_in(2)) request.wait = dice_.one_in(8) ? wait_forever : span();
  if (dice_.one_in(3)) {
    request.mode = Mode::shared;
  } else if (dice_.one_in(3)) {
    request.slots = dice_.one_in(6) ? 3 : 2;
  }
  if (dice_.one_in(5)) request.max_hold = span();
  if (dice_.one_in(8)) request.pid = 1 + dice_.below(3);
  if (dice_.one_in(30)) request.on_expiry = OnExpiry::halt;
  request.this_boot = dice_.one_in(10);
  return request;
}

agent::Submission Workload::next() {
  const std::int64_t client = dice_.below(8);
  const auto uid = static_cast<std::uint32_t>(client % 3);
  std::string name = lock_names.at(dice_.below(lock_names.size()));
  const std::string owner = format("c{}", client);
  const auto from = [&](Request request) {
    return agent::Submission{.caller = {.party = {.uid = uid}, .admin = uid == 0},
                             .body = std::move(request)};
  };
  const std::int64_t kind = dice_.below(20);
  if (kind < 7) return from(acquire(name, owner));
  if (kind == 7) return from(Wait{name, span()});
  if (kind == 8 && dice_.one_in(2)) return from(List{.limit = 2});
  if (kind == 8) return dice_.one_in(2) ? from(History{.name = name, .last = 3}) : from(GetStats{});
  if (kind == 9 && resume_) return from(*resume_);

  Selector which{.owner = owner};
  if (!seen_.empty() && !dice_.one_in(4)) {
    const HoldInfo& hold = seen_.at(dice_.below(std::ssize(seen_)));
    name = hold.name;
    which = {.token = hold.token};
  }
  if (kind < 11) return from(Status{name, which});
  if (kind < 15)
    return from(Renew{name, which, dice_.one_in(2) ? std::optional(span()) : std::nullopt});
  const bool force = dice_.one_in(4);
  return from(Release{name, which, force, dice_.one_in(4) ? span() : 0ms});
}

void Workload::notice(const Result& result) {
  if (const auto* hold = std::get_if<HoldInfo>(&result); hold != nullptr && hold->created)
    seen_.push_back(*hold);
  if (seen_.size() > 4) seen_.pop_front();
  if (const auto* error = std::get_if<Error>(&result);
      error != nullptr && error->code == Code::halted) {
    resume_ = Resume{error->name.value_or(""), error->token};
  }
}

std::string describe(const Request& request) {
  return std::visit(
      [](const auto& params) {
        std::string line(params.method);
        fields(params, [&](std::string_view key, const auto& value) {
          if (const std::string text = text_of(value); !text.empty())
            line += format(" {}={}", key, text);
        });
        return line;
      },
      request);
}

std::string describe(const Result& result) {
  return std::visit(
      Overloaded{[](const Error& e) { return format("{}: {}", name_of(e.code), e.message); },
                 [](const HoldInfo& hold) { return describe_holders({&hold, 1}, 1); },
                 [](const LockStatus& status) {
                   return describe_holders(status.holds, status.holds.size());
                 },
                 [](const auto&) { return std::string("done"); }},
      result);
}

}  // namespace nodelock::sim
