#pragma once

namespace restride {

/// Where a pointer points.
struct Placement {
  enum class Kind { kHost, kPinnedHost, kDevice };
  Kind kind = Kind::kHost;
  /// For kDevice: the CUDA ordinal.
  int device = 0;
};

}  // namespace restride
