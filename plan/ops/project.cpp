#include <algorithm>

#include "array/summary.h"
#include "base/fail.h"
#include "kernels/reduction.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

void check_projections(const Request& request) { check_letters(request.project, "--project"); }

void project_axes(const Job& job, View& view, std::vector<std::string>* warnings) {
  std::uint8_t turn = 0;
  for (const Projection& projection : job.request.project) {
    ViewAxis& axis = view.axes[view.named(projection.axis, "--project")];
    if (axis.dropped && !is_optional_axis(axis.name)) {
      fail(ErrorCode::kInvalidRequest, "--project names axis {}, which a single index drops: {}",
           axis.name, view.describe_stack());
    }
    if (axis.count == 0) {
      fail(ErrorCode::kBadData, "--project has no values along {}: {}", axis.name,
           view.describe_stack());
    }
    if (axis.added && warnings != nullptr) {
      warn_once(fmt::format("--project {0} combines nothing, unless --axes or --rename gives the "
                            "stack a {0}: {1}",
                            axis.name, view.describe_stack()),
                *warnings);
    }
    axis.bin_before = axis.bin;
    axis.bin = axis.count;
    axis.reduced = projection.mode;
    axis.turn = ++turn;
    axis.dropped = true;
  }
}

bool projections_compute(const Job& job, Arithmetic&) {
  return !std::ranges::all_of(job.request.project, is_extreme, &Projection::mode);
}

}  // namespace

constinit const Operation kProject{check_projections, project_axes, projections_compute};

}  // namespace restride
