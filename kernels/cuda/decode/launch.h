#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "codec/encoding.h"

namespace restride::gpu {

/// A segment as the kernels see it. The host has checked that every range lies in its buffer.
struct SegmentJob {
  std::int64_t input_offset;
  std::int64_t staged_offset;
  /// Where the first kept row is before it is finished: in the input, or with `is_expanded` in
  /// the expanded bytes. LZW expands only the wanted bytes, to a multiple of 16.
  std::int64_t rows_offset;
  std::uint32_t byte_count;
  std::uint32_t decoded_bytes;
  /// The decoded bytes from the first kept row to the end of the last.
  std::uint32_t wanted_begin;
  std::uint32_t wanted_end;
  std::uint32_t kept_rows;
  std::uint32_t kept_row_stride;
  /// From one byte of an element to the next, where they lie in planes; otherwise 0.
  std::uint32_t plane_stride;
  std::uint32_t first_column;
  std::uint32_t kept_columns;
  /// The segment's part of the piece table.
  std::uint32_t first_piece;
  /// A stream with more pieces than this is left to the host.
  std::uint32_t max_pieces;
  Encoding encoding;
  std::uint8_t element_size;
  /// Thread blocks that share each piece. 0 means that one block takes the whole stream, which then
  /// needs no survey.
  std::uint8_t slices;
  bool is_expanded;
};

/// The codes from one Clear code to the next, which decode without the rest of the stream.
struct LzwPiece {
  static constexpr std::uint32_t kUnmeasured = ~0U;
  std::uint32_t first_bit;
  std::uint32_t decoded_bytes;
};

/// How the blocks that share a stream take turns.
struct PieceQueue {
  std::uint32_t pieces;
  std::uint32_t next_ticket;
};

/// All pointers are the device's.
struct DecodeArguments {
  const SegmentJob* jobs;
  std::uint32_t job_count;
  std::uint32_t warps_per_job;
  const std::uint8_t* input;
  PieceQueue* queues;
  LzwPiece* pieces;
  std::uint8_t* expanded;
  std::uint8_t* staged;
  std::int64_t pitch;
  std::uint32_t* failed;
};

/// Fills the queues and piece tables of the LZW jobs that have slices.
void launch_survey(const DecodeArguments& arguments, cudaStream_t stream);

/// Expands the LZW jobs, with up to `workers` thread blocks on each.
void launch_expansion(const DecodeArguments& arguments, std::uint32_t workers, cudaStream_t stream);

/// Unpacks, unshuffles, swaps and sums the kept part of every job into the staged rows. They
/// become zeros if any job has failed.
void launch_finish(const DecodeArguments& arguments, bool has_planes, cudaStream_t stream);

}  // namespace restride::gpu
