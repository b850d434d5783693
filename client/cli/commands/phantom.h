#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "client/cli/arguments/invocation.h"

namespace restride::cli {

/// X-ray projections of beads in a rod over half a turn, with a camera's offset and shot noise.
class Phantom {
 public:
  explicit Phantom(const SampleOptions& options);

  /// Fills `height` x `width` pixels. Thread-safe, and the same for the same seed.
  void draw(std::int64_t frame, std::span<std::uint16_t> pixels) const;

 private:
  // Images hold square roots of counts and of transmissions, since that is the noise's size.
  struct Bead {
    double distance = 0;
    double angle = 0;
    std::int64_t top = 0;
    std::int64_t side = 0;
    std::vector<float> shadow;
  };

  SampleOptions options_;
  std::vector<float> beam_by_row_;
  std::vector<float> beam_by_column_;
  std::vector<Bead> beads_;
  std::array<float, 4096> normal_{};
};

}  // namespace restride::cli
