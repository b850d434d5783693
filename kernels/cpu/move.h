#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/transform.h"

namespace restride::cpu {

/// Copies one element per index of the loops, by their source and target strides. The loops may
/// come in any order, and a source stride may be 0.
void move_elements(const std::byte* source, std::byte* target, const Loops& loops,
                   std::int64_t element_size);

}  // namespace restride::cpu
