#pragma once

#include <cstdint>

#include "plan/job_plan.h"

namespace restride {

/// Whether a process that has yet to start CUDA finishes `jobs` such jobs sooner by doing so.
bool gpu_pays_off(const JobPlan& whole, int threads, std::int64_t jobs);

}  // namespace restride
