#pragma once

namespace restride::test {

/// Runs a kernel that aborts, which makes every later CUDA call of this process fail.
void end_the_context();

}  // namespace restride::test
