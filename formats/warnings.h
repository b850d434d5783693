#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace restride {

/// Keeps the first warning of each kind and counts the rest, since a fault in one page or file of a
/// stack is usually in all of them.
class Warnings {
 public:
  template <typename... Args>
  void add(fmt::format_string<Args...> text, Args&&... args) {
    const fmt::string_view kind = text;
    if (count_again(kind, 1)) return;
    warnings_.push_back({kind, fmt::format(text, std::forward<Args>(args)...)});
  }

  /// One that is no repeat of another.
  void add_line(std::string line) { warnings_.push_back({"", std::move(line)}); }

  void append(const Warnings& later) {
    for (const Warning& warning : later.warnings_) {
      if (!count_again(warning.kind, 1 + warning.repeats)) warnings_.push_back(warning);
    }
  }

  std::vector<std::string> lines() const {
    std::vector<std::string> result;
    for (const Warning& warning : warnings_) {
      result.push_back(warning.first);
      if (warning.repeats > 0) result.back() += fmt::format(" ({} more like it)", warning.repeats);
    }
    return result;
  }

 private:
  struct Warning {
    fmt::string_view kind;
    std::string first;
    std::int64_t repeats = 0;
  };

  /// False for a new kind.
  bool count_again(fmt::string_view kind, std::int64_t times) {
    for (Warning& warning : warnings_) {
      if (warning.kind != kind) continue;
      warning.repeats += times;
      return true;
    }
    return false;
  }

  std::vector<Warning> warnings_;
};

}  // namespace restride
