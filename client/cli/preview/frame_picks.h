#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "restride/info.h"
#include "restride/request.h"

namespace restride::cli {

/// Evenly spaced frames of a result, and the requests that give just those.
struct FramePicks {
  /// A request whose result is `frames`, one after another, row-major.
  struct Fetch {
    Request request;
    /// Indices into `labels`.
    std::vector<std::size_t> frames;
  };

  /// A frame is the result's last two axes, with `S` as colours if it has 3 or 4 samples.
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t channels = 1;
  /// Where each frame is in the result, such as "T=4 C=1".
  std::vector<std::string> labels;
  std::vector<Fetch> fetches;
};

/// `result` is what `request` gives, and `stack` what it gives before selecting and binning.
FramePicks pick_frames(const Request& request, const ResultInfo& stack, const ResultInfo& result,
                       std::int64_t most_frames);

}  // namespace restride::cli
