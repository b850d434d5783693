#include "plan/ops/operations.h"

namespace restride {
namespace {

bool take_logarithm(const Job& job, Arithmetic& arithmetic) {
  return arithmetic.minus_log = job.request.minus_log;
}

}  // namespace

constinit const Operation kMinusLog{.compute = take_logarithm};

}  // namespace restride
