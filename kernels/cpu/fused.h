#pragma once

#include <cstddef>

#include "kernels/backend.h"

namespace restride::cpu {

/// Runs a transform that is not a pure move, and adds to the outcome's counts. It works through
/// tiles that stay in the cache, so each array in memory is passed over once.
void run_fused(const Arithmetic& arithmetic, const Transform& transform, const BlockTask& task,
               BlockOutcome& outcome);

}  // namespace restride::cpu
