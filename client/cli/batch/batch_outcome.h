#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "restride/info.h"

namespace restride::cli {

/// What became of one stack of a batch.
struct BatchOutcome {
  enum class Status { kNotStarted, kConverted, kSkipped, kPlanned, kFailed };
  std::string input;
  std::string output;
  Status status = Status::kNotStarted;
  /// For kConverted and kPlanned.
  std::optional<Summary> summary;
  std::string error;
};

inline std::int64_t count_of(std::span<const BatchOutcome> outcomes, BatchOutcome::Status status) {
  return std::ranges::count(outcomes, status, &BatchOutcome::status);
}

}  // namespace restride::cli
