// Expands LZW streams, one thread block to a piece. The method follows Funasaka, Nakano and Ito.

#include "kernels/cuda/decode/launch.h"
#include "kernels/cuda/decode/lzw_codes.cuh"
#include "kernels/cuda/decode/lzw_table.cuh"
#include "kernels/cuda/launch.cuh"

namespace restride::gpu {
namespace lzw {
namespace {

/// Lists where the pieces start. Most encoders clear when the table is full, so after reading one
/// piece this looks for Clear codes at multiples of its size, hundreds at once. That is a guess,
/// which the expansion checks when it reads the pieces.
__global__ void __launch_bounds__(kThreads) survey_pieces(DecodeArguments arguments) {
  __shared__ Collective collectives[2];
  const SegmentJob& job = arguments.jobs[blockIdx.x];
  if (job.slices == 0) return;
  const BitStream stream(arguments, job);
  LzwPiece* pieces = arguments.pieces + job.first_piece;

  std::uint32_t count = 0;
  int first_bit = stream.first_piece();
  for (bool goes_on = stream.starts_with_clear(); goes_on && count < job.max_pieces;) {
    ThreadSlots codes;
    const PieceEnd end = read_piece(stream, first_bit, codes, collectives[0]);
    const int period = end.piece_bits();
    const int width = width_at(static_cast<int>(end.slot));
    const int guessed_end = first_bit + period * static_cast<int>(threadIdx.x + 1);
    const bool repeats = threadIdx.x + 1 < kThreads && end.is_clear &&
                         stream.has_clear_at(guessed_end - width, width);
    const std::uint32_t hits = collectives[1].first(repeats ? Collective::kNone : threadIdx.x);

    // A lone hit may be chance, so a guess stands only if the next one hits too.
    const std::uint32_t found = min(max(hits, 2U) - 1, job.max_pieces - count);
    if (threadIdx.x < found) {
      pieces[count + threadIdx.x] = {static_cast<std::uint32_t>(guessed_end - period),
                                     LzwPiece::kUnmeasured};
    }
    count += found;
    first_bit += period * static_cast<int>(found);
    goes_on = end.is_clear;
  }

  if (threadIdx.x == 0) {
    arguments.queues[blockIdx.x] = {count, 0};
    if (count == 0) *arguments.failed = 1;
  }
}

/// Shares out the wanted part of a piece, which starts at `offset` in the decoded stream, in whole
/// vectors among the threads of all its slices.
__device__ void write_piece(const DecodeArguments& arguments, const SegmentJob& job,
                            const StringTable& table, std::uint32_t offset, std::uint32_t bytes,
                            std::uint32_t slice, std::uint32_t slices) {
  constexpr std::uint32_t kVector = sizeof(uint4);
  if (offset >= job.wanted_end || offset + bytes <= job.wanted_begin) return;
  const std::uint32_t begin = max(offset, job.wanted_begin) - job.wanted_begin;
  const std::uint32_t end = min(offset + bytes, job.wanted_end) - job.wanted_begin;
  const std::uint32_t base = begin / kVector * kVector;
  const std::uint32_t share = ((end - base) / (kVector * kThreads * slices) + 1) * kVector;
  const std::uint32_t start = base + (slice * kThreads + threadIdx.x) * share;
  const std::uint32_t from = max(start, begin);
  const std::uint32_t to = min(start + share, end);
  if (from >= to) return;
  const std::uint32_t to_piece = job.wanted_begin - offset;
  table.write(from + to_piece, to + to_piece, arguments.expanded + job.rows_offset + from);
}

/// Waits until pieces `first` to `last` are measured, and returns their decoded size. Tickets go
/// out in order and a block publishes its own piece before it waits, so this cannot deadlock.
__device__ std::uint64_t await_sizes(const LzwPiece* first, const LzwPiece* last) {
  __shared__ BlockCollective<std::uint64_t, kThreads> collective;
  std::uint64_t bytes = 0;
  for (const volatile LzwPiece* piece = first + threadIdx.x; piece < last; piece += kThreads) {
    std::uint32_t size = piece->decoded_bytes;
    while (size == LzwPiece::kUnmeasured) size = piece->decoded_bytes;
    bytes += size;
  }
  collective.running_sum(bytes, bytes);
  return bytes;
}

/// Takes a stream's pieces one after another.
__device__ bool expand_alone(const DecodeArguments& arguments, const SegmentJob& job,
                             StringTable& table, Collective& collective) {
  const BitStream stream(arguments, job);
  if (!stream.starts_with_clear()) return false;
  int first_bit = stream.first_piece();
  std::uint32_t offset = 0;
  for (std::uint32_t piece = 0; piece < job.max_pieces; ++piece) {
    ThreadSlots codes{};
    const PieceEnd end = read_piece(stream, first_bit, codes, collective);
    const std::uint32_t bytes = table.build(codes, end.slot);
    __syncthreads();
    write_piece(arguments, job, table, offset, bytes, 0, 1);
    offset += bytes;
    if (offset >= job.decoded_bytes || !end.is_clear) break;
    first_bit += end.piece_bits();
  }
  return offset >= job.decoded_bytes;
}

/// Takes surveyed pieces from the stream's queue until it is empty.
__device__ bool expand_together(const DecodeArguments& arguments, const SegmentJob& job,
                                StringTable& table, Collective& collective) {
  __shared__ std::uint32_t ticket;
  const BitStream stream(arguments, job);
  PieceQueue& queue = arguments.queues[blockIdx.x % arguments.job_count];
  LzwPiece* pieces = arguments.pieces + job.first_piece;
  std::uint32_t previous = 0;
  std::uint64_t offset = 0;
  for (;;) {
    if (threadIdx.x == 0) ticket = atomicAdd(&queue.next_ticket, 1U);
    __syncthreads();
    const std::uint32_t piece = ticket / job.slices;
    const std::uint32_t slice = ticket % job.slices;
    if (piece >= queue.pieces) return true;

    ThreadSlots codes{};
    const std::uint32_t first_bit = pieces[piece].first_bit;
    const PieceEnd end = read_piece(stream, static_cast<int>(first_bit), codes, collective);
    const std::uint32_t bytes = table.build(codes, end.slot);
    if (threadIdx.x == 0 && slice == 0) atomicExch(&pieces[piece].decoded_bytes, bytes);
    offset += await_sizes(pieces + previous, pieces + piece);
    previous = piece;
    if (offset >= job.decoded_bytes) return true;

    const bool leads_to_next = piece + 1 < queue.pieces && end.is_clear &&
                               first_bit + end.piece_bits() == pieces[piece + 1].first_bit;
    if (!leads_to_next && offset + bytes < job.decoded_bytes) return false;
    write_piece(arguments, job, table, static_cast<std::uint32_t>(offset), bytes, slice,
                job.slices);
  }
}

/// As many as a multiprocessor holds, so that some have work while others wait at a barrier.
constexpr int kResidentBlocks =
#if __CUDA_ARCH__ == 800 || (__CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1100)
    4;
#else
    2;
#endif

__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    expand_pieces(DecodeArguments arguments) {
  __shared__ StringTable table;
  __shared__ Collective collective;
  const SegmentJob& job = arguments.jobs[blockIdx.x % arguments.job_count];
  const bool is_spare = job.slices == 0 && blockIdx.x >= arguments.job_count;
  if (job.encoding.codec != Codec::kLzw || is_spare) return;
  const bool is_sound = job.slices == 0 ? expand_alone(arguments, job, table, collective)
                                        : expand_together(arguments, job, table, collective);
  if (!is_sound && threadIdx.x == 0) *arguments.failed = 1;
}

}  // namespace
}  // namespace lzw

void launch_survey(const DecodeArguments& arguments, cudaStream_t stream) {
  launch(lzw::survey_pieces, {arguments.job_count, lzw::kThreads}, stream, arguments);
}

void launch_expansion(const DecodeArguments& arguments, std::uint32_t workers,
                      cudaStream_t stream) {
  const std::int64_t blocks = std::int64_t{arguments.job_count} * workers;
  launch(lzw::expand_pieces, {blocks, lzw::kThreads}, stream, arguments);
}

}  // namespace restride::gpu
