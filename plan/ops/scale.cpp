#include <cmath>

#include "plan/ops/operations.h"

namespace restride {
namespace {

void check_scale(const Request& request) {
  refuse_if(request.scale && !std::isfinite(*request.scale), "--scale must be finite");
  refuse_if(request.offset && !std::isfinite(*request.offset), "--offset must be finite");
}

bool scale_and_offset(const Job& job, Arithmetic& arithmetic) {
  arithmetic.scale = job.request.scale;
  arithmetic.offset = job.request.offset;
  return arithmetic.scale || arithmetic.offset;
}

}  // namespace

constinit const Operation kScale{.check = check_scale, .compute = scale_and_offset};

}  // namespace restride
