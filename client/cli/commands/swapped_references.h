#pragma once

#include "client/cli/routes/route.h"

namespace restride::cli {

/// Whether the darks that a scan stores are brighter than its flats. It reads both, and leaves
/// `stack.uncorrected` set.
bool are_darks_brighter(Stack& stack, Request request, const OutputOptions& output,
                        const CallOptions& call);

}  // namespace restride::cli
