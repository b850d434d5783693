#pragma once

// TIFF's predictors, on whole rows of little-endian samples.

#include <cstddef>
#include <span>

#include "codec/samples.h"

namespace restride {

void undo_predictor(const RowFormat& format, std::span<std::byte> rows);

/// Applies predictor 2. `out` lies apart from `rows`.
void take_differences(const RowFormat& format, std::span<const std::byte> rows, std::byte* out);

}  // namespace restride
