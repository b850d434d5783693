#pragma once

#include <functional>

#include "array/sink.h"
#include "engine/job_context.h"
#include "plan/job_plan.h"

namespace restride {

/// Makes ragged `values`, or a padded array as `JobPlan::padded` lays it out. Small items share a
/// block, and so one transfer and one launch. `plan_of` gives each item's plan.
void run_items(JobContext& context, const Compute& compute, const JobPlan& whole,
               const std::function<Plan(std::int64_t)>& plan_of, double fill, Sink& sink,
               const SinkNeeds& needs, ProgressRange progress);

/// Writes a ragged result's `offsets` and `shapes`.
void write_ragged_tables(const JobPlan& whole, Sink& sink);

}  // namespace restride
