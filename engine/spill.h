#pragma once

#include <optional>

#include "engine/host_copy.h"
#include "engine/job_context.h"
#include "engine/scratch_array.h"
#include "plan/blocking.h"
#include "plan/staging.h"

namespace restride {

/// A plan's selected pixels between two passes, so that each strip is decoded once. They lie in
/// tiles, one per box of the second pass, each dense and in stored order.
class Spill {
 public:
  /// It stays in memory if that leaves `block_bytes` of the job's budget.
  Spill(JobContext& context, const Plan& plan, const Grid& second_pass, std::int64_t block_bytes);
  ~Spill() { context_.held_bytes -= memory_ ? memory_->capacity() : 0; }

  /// Takes a dense box of `selection_only(plan)`. `bounce` is at least as large.
  void write(const Box& box, const std::byte* bytes, std::byte* bounce) const;

  /// Reads the tile behind a box of the second pass.
  SourceLayout read(const Box& box, std::span<std::byte> tile) const;

 private:
  std::int64_t offset_of(const Box& tile) const;

  JobContext& context_;
  const Plan& plan_;
  /// The plan's axes in the spill's order.
  AxisList axes_;
  Dims shape_;
  Dims tile_extent_;
  std::int64_t element_size_;
  HostCopy copy_;
  std::shared_ptr<void> reservation_;
  std::optional<Buffer> memory_;
  std::byte* data_ = nullptr;
  std::optional<ScratchFile> file_;
};

}  // namespace restride
