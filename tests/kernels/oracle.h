#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/backend.h"

namespace restride::test {

double read_value(DType type, const std::byte* element);

/// Converts as `Arithmetic` says, and adds to the counts.
void write_value(double value, DType type, Rounding rounding, std::byte* element,
                 BlockOutcome& counts);

/// What a block should give.
struct Expected {
  std::vector<std::byte> output;
  /// Per element: how far it may be off before it is rounded to its type. 0 asks for equal bits.
  std::vector<double> slack;
  BlockOutcome outcome;
};

/// Applies a transform one element at a time, straight from its definition.
void apply_naively(const Arithmetic& arithmetic, const Transform& transform,
                   std::span<const std::byte> staged, Expected& expected);

}  // namespace restride::test
