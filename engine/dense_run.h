#pragma once

#include <array>
#include <functional>

#include "array/sink.h"
#include "engine/csr_writer.h"
#include "engine/job_context.h"
#include "plan/plan.h"

namespace restride {

/// What a block takes on a card beside its pixels: counters, scan totals and alignment.
inline constexpr std::int64_t kCardOverheadBytes = std::int64_t{48} << 10;

/// Where a dense array goes.
struct DenseOutput {
  /// In memory order. What lies beyond the plan's extents is padding, and gets `fill`.
  Dims shape;
  std::array<std::byte, 8> fill{};
  SinkNeeds needs;
  std::function<void(const Block&)> write;
  /// Takes the blocks instead of `write`.
  CsrWriter* csr = nullptr;
  /// See RunControl.
  int part = 0;
  int part_count = 1;
};

/// The staged bytes that a block should have, out of a job's `total_bytes`.
std::int64_t block_target_bytes(const JobContext& context, const Compute& compute,
                                const Storage& storage, std::int64_t total_bytes);

/// Makes one plan's array, in one pass or two, within the job's memory.
void run_dense(JobContext& context, const Compute& compute, const Plan& plan,
               const DenseOutput& output, ProgressRange progress);

}  // namespace restride
