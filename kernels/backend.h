#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/placement.h"
#include "codec/encoding.h"
#include "kernels/count_task.h"
#include "kernels/encode_task.h"
#include "kernels/reduction.h"
#include "kernels/stencil.h"
#include "kernels/transform.h"

namespace restride {

/// Rows `first_row + k * row_step` for k below `rows`, and a range of columns. The step is
/// positive.
struct Window {
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t row_step = 1;
  std::int64_t first_column = 0;
  std::int64_t columns = 0;

  std::int64_t last_row() const { return first_row + (rows - 1) * row_step; }
};

/// A strip, tile or other chunk of rows and columns, which the back end decodes into the staged
/// rows. A chunk with several windows to keep is as many consecutive segments, and is decoded once.
struct EncodedSegment {
  /// Its stored bytes within `BlockTask::input`, at any alignment, so that neighbours are read in
  /// one call. The input goes on for at least 16 bytes after the last segment.
  std::int64_t input_offset = 0;
  std::int64_t byte_count = 0;
  Encoding encoding;
  std::int64_t element_size = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// The part to keep, relative to the segment. Its rows land on consecutive staged rows.
  Window keep;
  /// Where the first kept element goes, in bytes from the start of the staged rows.
  std::int64_t staged_offset = 0;
};

/// Turns a block's dense output, which is a contiguous range of a matrix, into CSR parts.
struct Compaction {
  /// Keeps values above this, compared in float64. Without it, keeps those that differ from 0.
  std::optional<double> threshold;
  std::int64_t columns = 0;
  /// The column of the block's first element.
  std::int64_t first_column = 0;
  /// 4 or 8: bytes per signed column index.
  std::int64_t index_size = 4;
  /// Host memory for as many indices as the block has elements.
  std::byte* indices = nullptr;
  /// One per row that ends in this block: the number of the block's kept values up to that end.
  std::span<std::int64_t> row_ends;
};

/// One block's work: stage the input, run the transforms, deliver the output.
struct BlockTask {
  /// Host memory. Without `segments` it holds `rows` dense rows of `row_bytes`.
  std::span<const std::byte> input;
  std::span<const EncodedSegment> segments;
  std::int64_t rows = 0;
  std::int64_t row_bytes = 0;
  /// The row pitch that source offsets and strides assume: `row_bytes` or `pitch_for(row_bytes)`.
  std::int64_t pitch = 0;
  /// For a device: it filters the staged rows before the transforms read them.
  const Stencil* stencil = nullptr;

  /// Already simplified. Several make a ragged batch, for one launch; their types may differ.
  std::span<const Transform> transforms;

  /// Target offsets count from here. Where the back end `writes_in_place`, only the targets are
  /// touched. Elsewhere all `output_bytes` are replaced, and the targets or `fill` cover them.
  std::byte* output = nullptr;
  std::int64_t output_bytes = 0;
  Placement output_placement;
  /// One output element, written over all `output_bytes` before the transforms.
  std::optional<std::array<std::byte, 8>> fill;
  /// With it, the output (host memory) ends up starting with the kept values.
  std::optional<Compaction> compaction;
  /// For a device: the transforms write the terms, which stay there, and the output gets the
  /// states.
  const Reduction* reduction = nullptr;
  /// For a back end with `encoding_bytes`: the dense output stays there and is encoded, so `output`
  /// is null. Nothing is counted for a block that is not `decoded`.
  const EncodeTask* encoding = nullptr;
  /// For a device: the dense output stays there and is counted, so `output` is null.
  const CountTask* counting = nullptr;
};

struct BlockOutcome {
  /// False when a segment is damaged or of a kind that the back end leaves to the host. The engine
  /// then decodes the block on the host, so every back end gives the same result or error.
  bool decoded = true;
  /// Values that saturated an integer, or finite ones that became infinite in a narrower float.
  std::int64_t clipped = 0;
  /// NaNs that became the integer 0.
  std::int64_t nans = 0;
  /// Values that a compaction kept.
  std::int64_t kept = 0;
  /// Values at or below the floor of `minus_log`.
  std::int64_t floored = 0;
};

/// One job's arithmetic, ready to run.
class Program {
 public:
  virtual ~Program() = default;
  /// Returns when the output is complete. Many threads call it at once, and that is how reading,
  /// upload, kernels and download overlap; a call itself uses one host thread.
  virtual BlockOutcome run(const BlockTask& task) const = 0;
};

/// The CPU or the GPUs. Thread-safe, and outlives its programs.
class Backend {
 public:
  virtual ~Backend() = default;
  /// "cpu" or "cuda".
  virtual std::string_view name() const = 0;
  /// At most twice `row_bytes`.
  virtual std::int64_t pitch_for(std::int64_t row_bytes) const = 0;
  virtual bool can_decode(const Encoding& encoding, std::int64_t element_size) const = 0;
  /// The chunks that a block needs to keep this busy, where each has only a part of it to itself.
  virtual std::int64_t streams_per_block(Codec /*codec*/) const { return 1; }
  /// The chunks that must be under way at once for this to beat `window` of the host's threads.
  virtual std::int64_t fewest_streams(Codec /*codec*/, int /*window*/) const { return 1; }
  /// The device memory that this takes beside the dense block, or nothing if it is left to the
  /// host. Whether it is does not depend on the block's extent, below 2^31 elements.
  virtual std::optional<std::int64_t> encoding_bytes(const EncodeShape& /*shape*/) const {
    return std::nullopt;
  }
  virtual bool writes_in_place(Placement placement) const = 0;
  /// Page-locks host memory for fast transfers, until the returned owner is released. Null when
  /// this back end has no use for that.
  virtual std::shared_ptr<void> pin(std::span<std::byte> memory) = 0;
  /// The arrays that it refers to outlive the program.
  virtual std::unique_ptr<Program> prepare(const Arithmetic& arithmetic) = 0;
};

}  // namespace restride
