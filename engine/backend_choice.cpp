#include "engine/backend_choice.h"

#include <algorithm>

#include "plan/staging.h"

namespace restride {
namespace {

// The model behind `--backend auto`; docs/performance.md has the measurements.
constexpr double kGpuStartSeconds = 0.5;
constexpr double kGpuBytesPerSecond = 15e9;
// What the GPU takes off one core, in seconds per stored byte.
constexpr double kLzwSeconds = 1 / 0.4e9;
constexpr double kLogarithmSeconds = 1 / 1e9;

}  // namespace

bool gpu_pays_off(const JobPlan& whole, int threads, std::int64_t jobs) {
  const Plan plan = whole.dense ? *whole.dense : whole.items->plan(0);
  if (volume(plan.extents()) == 0) return false;
  const double bytes = static_cast<double>(Staging(plan, Box::whole(plan.extents())).bytes()) *
                       static_cast<double>(whole.dense ? 1 : whole.items->size()) *
                       static_cast<double>(jobs);
  double saved = whole.arithmetic.minus_log ? kLogarithmSeconds : 0;
  if (whole.dense && plan.storage.typical.codec == Codec::kLzw &&
      plan.storage.typical.predictor != 3) {
    saved += kLzwSeconds;
  }
  return bytes * saved / threads > kGpuStartSeconds + bytes / kGpuBytesPerSecond;
}

}  // namespace restride
