#pragma once

#include <span>

#include "kernels/transform.h"

namespace restride::bench {

/// The seconds that cub::DeviceMemcpy::Batched takes for these one-loop moves, with its
/// descriptors already on the card.
double cub_batched_seconds(std::span<const Transform> rows, const std::byte* source,
                           std::byte* target);

}  // namespace restride::bench
