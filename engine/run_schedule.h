#pragma once

#include "engine/job_context.h"

namespace restride {

/// Waits for the memory that the job's schedule needs, and runs its passes. It calls the sink's
/// `begin` and `write`, and fills in the lengths of `result` that were unknown.
void run_schedule(JobContext& context, Sink& sink, ResultInfo& result);

}  // namespace restride
