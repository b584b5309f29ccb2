// The words for holds and halts that agents and clients share.
#pragma once

#include <span>
#include <string>

#include "protocol/base/messages.h"

namespace nodelock {

/// "backup (uid 0, token 41) for another 12m30s: nightly dump"
std::string describe(const HoldInfo& hold);
/// "reboot is held by …", with the first few of `holds`, of which there are `count` in all.
std::string describe_holders(std::span<const HoldInfo> holds, std::size_t count);
/// "exclusive", "shared" or "3 slots".
std::string describe(Mode mode, std::optional<std::int64_t> slots);
/// "expired", "was released", …
std::string_view past_tense(EventKind kind);
/// `text` as one word of a shell's command line, with quotes only if it needs them.
std::string shell_word(std::string_view text);
/// The command line that resumes a halted lock, safe to paste into a shell.
std::string resume_command(std::string_view name, bool fleet);

}  // namespace nodelock
