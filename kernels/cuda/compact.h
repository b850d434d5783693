#pragma once

#include "kernels/cuda/fused.h"

namespace restride::gpu {

/// The most spans that a compaction cuts its input into.
inline constexpr int kMaxCompactionSpans = 1024;

/// `Compaction` with device pointers.
struct CompactPlan {
  const std::byte* dense = nullptr;
  std::int64_t count = 0;
  DType type = DType::kUint16;
  bool has_threshold = false;
  double threshold = 0;
  std::int64_t columns = 0;
  std::int64_t first_column = 0;
  std::int64_t index_size = 4;
  /// Room for kMaxCompactionSpans.
  std::int64_t* span_counts = nullptr;
  std::byte* values = nullptr;
  std::byte* indices = nullptr;
  std::int64_t* row_ends = nullptr;
  /// Gets `kept`.
  Counters* counters = nullptr;
};

void launch_compaction(const CompactPlan& plan, cudaStream_t stream);

}  // namespace restride::gpu
