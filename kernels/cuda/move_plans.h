#pragma once

// Picks a traversal for a pure move.

#include <vector>

#include "kernels/cuda/moves.h"

namespace restride::gpu {

/// Queues a simplified transform that only moves elements. Its offsets count from the pointers.
void launch_move(const Transform& transform, const std::byte* source, std::byte* target,
                 cudaStream_t stream);

/// Appends a pure move to a ragged batch, or returns false if it is more than a list of runs.
bool append_pieces(const Transform& transform, std::vector<RowsPiece>& pieces);

}  // namespace restride::gpu
