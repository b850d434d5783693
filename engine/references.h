#pragma once

#include <memory>

#include "engine/job_context.h"
#include "plan/job_plan.h"
#include "plan/reference.h"

namespace restride {

/// A job's averaged dark and its gain, `maximum(flat - dark, 1e-6)`. They are made on the CPU, so
/// that every back end works from the same bits. Jobs that overlap in time, such as a batch's or
/// the parts of one result, share them.
class References {
 public:
  References(JobContext& context, const Job& job, const JobPlan& whole, ProgressRange progress);

  const ReferenceLayout& layout() const { return layout_; }
  /// The job's arithmetic with these arrays, which this object owns.
  const Arithmetic& arithmetic() const { return arithmetic_; }

 private:
  void fill(JobContext& context, std::int64_t bytes, ProgressRange progress);
  void average(JobContext& context, const Source& source, std::span<std::byte> array,
               ProgressRange progress) const;

  ReferenceLayout layout_;
  Arithmetic arithmetic_;
  std::shared_ptr<ReferenceArrays> arrays_;
};

}  // namespace restride
