#include "array/summary.h"
#include "base/fail.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

void check_bins(const Request& request) {
  check_letters(request.bin, "--bin");
  for (const AxisSize& axis : request.bin) refuse_if(axis.size < 1, "--bin sizes must be positive");
}

void bin_axes(const Job& job, View& view, std::vector<std::string>* warnings) {
  for (const AxisSize& size : job.request.bin) {
    ViewAxis& axis = view.axes[view.named(size.axis, "--bin")];
    if (size.size > axis.count && axis.count > 0) {
      fail(ErrorCode::kInvalidRequest, "--bin {}={} leaves an empty result, since {} has {}: {}",
           axis.name, size.size, axis.name, axis.count, view.describe_stack());
    }
    const std::int64_t remainder = axis.count % size.size;
    if (remainder != 0 && warnings != nullptr) {
      warn_once(fmt::format("--bin {}={} drops a remainder of {} along {}", axis.name, size.size,
                            remainder, axis.name),
                *warnings);
    }
    axis.count -= remainder;
    axis.set_bin(size.size, job.request.bin_mode);
  }
}

bool sum_bins(const Job& job, Arithmetic& arithmetic) {
  const BinMode mode = arithmetic.bin_mode = job.request.bin_mode;
  return !job.request.bin.empty() && (mode == BinMode::kMean || mode == BinMode::kSum);
}

}  // namespace

constinit const Operation kBin{check_bins, bin_axes, sum_bins};

}  // namespace restride
