#pragma once

#include <memory>

#include "kernels/backend.h"

namespace restride {

/// Reads dense host rows where they lie and writes in place to any host memory.
std::shared_ptr<Backend> make_cpu_backend();

}  // namespace restride
