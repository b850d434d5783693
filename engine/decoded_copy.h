#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/job_context.h"
#include "plan/plan.h"

namespace restride {

/// Regions that share strips would each decode them. Where that is most of the work, this decodes
/// what they span once into a scratch file, and returns a source that reads any of the regions from
/// there. It returns null where that does not pay or does not fit.
std::unique_ptr<Source> decode_once(JobContext& context, std::int64_t regions,
                                    const std::function<Plan(std::int64_t)>& plan_of,
                                    ProgressRange progress);

}  // namespace restride
