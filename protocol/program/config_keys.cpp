// How the lines of a config file set the options that the command line has left unset.
#include <algorithm>

#include "protocol/program/options.h"

namespace nodelock {

const Options::Declaration& Options::with_key(std::string_view key) const {
  const auto found = std::find_if(declared_.begin(), declared_.end(),
                                  [&](const Declaration& option) { return option.key == key; });
  if (found == declared_.end())
    throw Failure(Code::config, format("unknown key '{}'", shortened(key, 80)));
  return *found;
}

std::string Options::config_text(const std::string& usual) const {
  return read_config_text(config_path(usual), config_.has_value());
}

void Options::apply_config(const std::string& path, std::string_view text) {
  applied_path_ = path;
  const auto lines = read_config_lines(text);
  for (const ConfigLine& line : lines) {
    for (Declaration& option : declared_) {
      if (option.key == line.key) option.last_line = line.number;
    }
  }
  std::optional<std::string> first_fault;
  for (const ConfigLine& line : lines) {
    try {
      apply(line);
    } catch (const Failure& failure) {
      const std::string place = line.key.empty()
                                    ? format("line {}", line.number)
                                    : format("{} (line {})", shortened(line.key, 80), line.number);
      if (!first_fault) first_fault = format("{}: {}: {}", path, place, failure.what());
    }
  }
  if (first_fault) throw Failure(Code::config, *first_fault);
}

void Options::apply(const ConfigLine& line) {
  if (!line.fault.empty()) throw Failure(Code::config, line.fault);
  const Declaration& key = with_key(line.key);
  const bool repeats = key.takes == Takes::every_value;
  if (line.values.empty() && key.empty == EmptyList::refused) {
    throw Failure(Code::config, "the list is empty; give a value, or remove the line");
  }
  if (line.values.size() > 1 && !repeats) {
    throw Failure(Code::config, "this key takes one value, not a list");
  }
  const bool is_last = line.number == key.last_line;
  if (!key.on_command_line && (repeats || is_last)) {
    for (const std::string& value : line.values) key.set(value);
  } else if (repeats && is_last) {
    warnings_.push_back(
        format("the flag --{0} replaces every '{0}' line of {1}", line.key, applied_path_));
  }
}

bool Options::was_given(const std::string& key) const {
  return with_key(key).on_command_line || with_key(key).last_line > 0;
}

Failure Options::refusal(std::initializer_list<const char*> keys, std::string_view why) const {
  for (const char* name : keys) {
    const Declaration& key = with_key(name);
    if (key.last_line == 0 || key.on_command_line) continue;
    return {Code::config, format("{}: {} (line {}): {}", applied_path_, name, key.last_line, why)};
  }
  return {Code::invalid, std::string(why)};
}

}  // namespace nodelock
