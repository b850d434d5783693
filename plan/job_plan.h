#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/transform.h"
#include "plan/items.h"
#include "plan/job.h"
#include "plan/plan.h"

namespace restride {

/// Everything that follows from a job without reading a pixel. It refers to the job.
struct JobPlan {
  explicit JobPlan(const Job& job);

  ResultInfo result;
  std::vector<std::string> warnings;
  /// Without the dark and gain arrays.
  Arithmetic arithmetic;

  /// Dense and CSR results.
  std::optional<Plan> dense;

  /// Ragged and padded results.
  std::optional<ItemList> items;
  /// Each item's extents, one item after another.
  std::vector<std::int64_t> item_shapes;
  /// A padded result as the items fill it: row-major, with the items along the first axis.
  SeriesInfo padded;
  /// Whether the request lays a padded result out in another way than `padded`.
  bool rearranges_padded = false;
};

/// Lays out `series`, a padded result, as the request asks.
Plan padded_layout(Plan series, const Request& request);

}  // namespace restride
