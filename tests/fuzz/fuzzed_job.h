#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <vector>

#include "plan/job.h"
#include "tests/fuzz/pattern_source.h"

namespace restride {

/// A request and its inputs. Most choices fit each other, and the rest may be anything that a
/// client can send. Choices past the end of the data are the plainest ones.
struct FuzzedJob {
  explicit FuzzedJob(FuzzedDataProvider& data);

  /// The same job on every call, with its inputs stored in this way.
  Job stored_as(PatternStorage storage) const;

  std::vector<SeriesInfo> stack;
  /// Each has one series or none.
  std::vector<SeriesInfo> dark;
  std::vector<SeriesInfo> flat;
  Request request;
};

}  // namespace restride
