#pragma once

#include "cli/reboot/commands/json.h"
#include "cli/reboot/settings/command_line.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

/// What an order reports.
struct OrderReport {
  bool changed = false;
  std::vector<std::string> sentences;
  Document details;

  void record_change(std::string sentence) {
    changed = true;
    sentences.push_back(std::move(sentence));
  }

  int print(const CommandLine& line) const {
    std::string text;
    for (const std::string& sentence : sentences) text += printable(sentence) + '\n';
    Document json{{"changed", changed}, {"summary", trim(text)}};
    json.merge(details);
    cli::print(line.json ? json.line() : text);
    return 0;
  }
};

}  // namespace nodelock::reboot
