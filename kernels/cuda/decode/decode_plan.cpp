#include "kernels/cuda/decode/decode_plan.h"

#include <algorithm>

#include "base/fail.h"
#include "kernels/cuda/decode/inflate.h"
#include "kernels/cuda/decode/lz/lz_plan.h"

namespace restride::gpu {
namespace {

// The kernels count a segment's bits and decoded bytes in 32 bits, with room to look ahead.
constexpr std::int64_t kMaxStoredBytes = 240 << 20;
constexpr std::int64_t kMaxDecodedBytes = std::int64_t{1} << 31;

/// The stored size of a piece that fills the string table.
constexpr std::int64_t kFullPieceBytes = 5400;
/// Encoders that keep to 9-bit codes make the shortest pieces. A stream of shorter ones would only
/// keep the GPU waiting.
constexpr std::int64_t kShortPieceBytes = 256;
constexpr std::int64_t kSparePieces = 8;
/// One thread block ends a stream of this many pieces about as soon as a survey would let several.
constexpr std::int64_t kFewPieces = 3;
/// Thread blocks that keep any card busy.
constexpr std::int64_t kEnoughBlocks = 2048;
/// A piece of a flat image decodes to megabytes, which several blocks share.
constexpr std::int64_t kSliceBytes = 512 << 10;
constexpr std::int64_t kMaxSlices = 8;

/// Whether the codec has a decoder of whole streams.
bool is_stream_codec(Codec codec) {
  switch (codec) {
    case Codec::kZlib:
    case Codec::kGzip:
    case Codec::kZstd:
    case Codec::kBlosc:
    case Codec::kBloscLz4:
    case Codec::kLz4:
    case Codec::kLz4Blocks:
    case Codec::kBitshuffleLz4:
    case Codec::kBitshuffleZstd:
      return true;
    default:
      return false;
  }
}

std::unique_ptr<StreamPlan> plan_streams(Codec codec, std::int64_t element_size) {
  if (codec == Codec::kZlib) return plan_zlib();
  return codec == Codec::kGzip ? plan_gzip() : plan_lz(codec, element_size);
}

bool keeps_within(const EncodedSegment& segment) {
  const Window& keep = segment.keep;
  return keep.first_row >= 0 && keep.rows > 0 && keep.row_step > 0 &&
         keep.last_row() < segment.rows && keep.first_column >= 0 && keep.columns > 0 &&
         keep.first_column + keep.columns <= segment.columns;
}

bool lies_within(const EncodedSegment& segment, const BlockTask& task) {
  const std::int64_t size = segment.element_size;
  const std::int64_t staged_end =
      segment.staged_offset + (segment.keep.rows - 1) * task.pitch + segment.keep.columns * size;
  return segment.input_offset >= 0 && segment.byte_count >= 0 &&
         segment.input_offset + segment.byte_count + 16 <= std::ssize(task.input) &&
         segment.staged_offset >= 0 && ((segment.staged_offset | task.pitch) & (size - 1)) == 0 &&
         staged_end <= task.rows * task.pitch;
}

}  // namespace

bool is_decodable(const Encoding& encoding, std::int64_t element_size) {
  if (encoding.codec == Codec::kZeros) return true;
  // LZW expands only the kept rows, and a shuffle spreads those over the whole stream.
  if (encoding.codec == Codec::kLzw
          ? encoding.shuffled
          : encoding.codec != Codec::kNone && !is_stream_codec(encoding.codec)) {
    return false;
  }
  if (encoding.bits != 8 * element_size) {
    return encoding.predictor == 1 && !encoding.shuffled && element_size <= 2 &&
           encoding.bits > 0 && encoding.bits < 8 * element_size;
  }
  return encoding.predictor == 1 || ((encoding.predictor == 2 || encoding.predictor == 3) &&
                                     encoding.samples > 0 && !encoding.shuffled);
}

std::optional<DecodePlan> DecodePlan::make(const BlockTask& task) {
  DecodePlan plan;
  plan.pitch_ = task.pitch;
  plan.jobs_.reserve(task.segments.size());
  for (const EncodedSegment& segment : task.segments) {
    if (!plan.add(segment, task)) return std::nullopt;
  }
  plan.lay_out();
  return plan;
}

bool DecodePlan::add(const EncodedSegment& segment, const BlockTask& task) {
  // One stray access would end the CUDA context for every client.
  if (!keeps_within(segment) || !lies_within(segment, task)) {
    fail(ErrorCode::kInternal, "a segment lies outside its block");
  }
  if (!is_decodable(segment.encoding, segment.element_size)) return false;
  Encoding encoding = segment.encoding;
  if (encoding.codec == Codec::kZeros) {
    encoding = {.codec = Codec::kZeros,
                .bits = static_cast<std::uint8_t>(8 * segment.element_size)};
  }
  const Window& keep = segment.keep;
  const std::int64_t row_bytes = ceil_div(checked_product(segment.columns, encoding.bits), 8);
  const std::int64_t decoded_bytes = checked_product(segment.rows, row_bytes);
  if (segment.byte_count > kMaxStoredBytes || segment.columns > kMaxDecodedBytes ||
      decoded_bytes > kMaxDecodedBytes ||
      (encoding.codec == Codec::kNone && segment.byte_count < decoded_bytes) ||
      (encoding.codec == Codec::kNone && encoding.shuffled && segment.byte_count > decoded_bytes) ||
      (encoding.predictor == 3 && segment.columns % encoding.samples != 0)) {
    return false;
  }
  // Shuffled rows are addressed by their first bytes.
  const std::int64_t row_stride = encoding.shuffled ? segment.columns : row_bytes;
  const std::int64_t plane_stride = encoding.shuffled         ? segment.rows * segment.columns
                                    : encoding.predictor == 3 ? segment.columns
                                                              : 0;

  const auto narrow = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
  SegmentJob job{.input_offset = segment.input_offset,
                 .staged_offset = segment.staged_offset,
                 .rows_offset = segment.input_offset + keep.first_row * row_stride,
                 .byte_count = narrow(segment.byte_count),
                 .decoded_bytes = narrow(decoded_bytes),
                 .wanted_begin = narrow(keep.first_row * row_stride),
                 .wanted_end = narrow((keep.last_row() + 1) * row_bytes),
                 .kept_rows = narrow(keep.rows),
                 .kept_row_stride = narrow(std::min(keep.row_step, segment.rows) * row_stride),
                 .plane_stride = narrow(plane_stride),
                 .first_column = narrow(keep.first_column),
                 .kept_columns = narrow(keep.columns),
                 .encoding = encoding,
                 .element_size = static_cast<std::uint8_t>(segment.element_size)};
  if (encoding.codec == Codec::kLzw) add_lzw(job, std::ssize(task.segments));
  if (is_stream_codec(encoding.codec) && !add_stream(job, task.input)) return false;
  has_planes_ |= plane_stride != 0;
  kept_rows_ += keep.rows;
  jobs_.push_back(job);
  return true;
}

void DecodePlan::add_lzw(SegmentJob& job, std::int64_t job_count) {
  job.is_expanded = true;
  job.rows_offset = expanded_bytes_;
  expanded_bytes_ += round_up(job.wanted_end - job.wanted_begin, 16);
  job.max_pieces = job.byte_count / kShortPieceBytes + kSparePieces;

  const std::int64_t likely_pieces = job.byte_count / kFullPieceBytes + 1;
  const std::int64_t slices =
      std::min(job.decoded_bytes / likely_pieces / kSliceBytes + 1, kMaxSlices);
  const std::int64_t workers = std::min(likely_pieces * slices, ceil_div(kEnoughBlocks, job_count));
  const bool is_shared = workers > 1 && (likely_pieces > kFewPieces || slices > 1);
  workers_ = std::max(workers_, is_shared ? workers : 1);
  if (!is_shared) return;
  job.slices = static_cast<std::uint8_t>(std::min(slices, workers));
  job.first_piece = static_cast<std::uint32_t>(pieces_);
  pieces_ += job.max_pieces;
}

bool DecodePlan::add_stream(SegmentJob& job, std::span<const std::byte> input) {
  const Codec codec = job.encoding.codec;
  job.is_expanded = true;
  if (!jobs_.empty()) {
    const SegmentJob& previous = jobs_.back();
    if (previous.encoding.codec == codec && previous.input_offset == job.input_offset &&
        previous.byte_count == job.byte_count && previous.decoded_bytes == job.decoded_bytes) {
      job.rows_offset = previous.rows_offset - previous.wanted_begin + job.wanted_begin;
      return true;
    }
  }
  auto part = std::ranges::find_if(parts_, [&](const CodecPart& each) {
    return each.codec == codec && each.element_size == job.element_size;
  });
  if (part == parts_.end()) {
    part = parts_.insert(part, {codec, job.element_size, plan_streams(codec, job.element_size)});
  }
  const StreamJob stream{job.input_offset, expanded_bytes_, job.byte_count, job.decoded_bytes};
  job.rows_offset = expanded_bytes_ + job.wanted_begin;
  expanded_bytes_ += round_up(job.decoded_bytes, 16);
  return part->plan->add(stream, input.subspan(job.input_offset, job.byte_count));
}

void DecodePlan::lay_out() {
  const auto append = [this](std::span<const std::byte> table) {
    tables_.resize(round_up(std::ssize(tables_), 16));
    const std::int64_t offset = std::ssize(tables_);
    tables_.insert(tables_.end(), table.begin(), table.end());
    return offset;
  };
  append(std::as_bytes(std::span(jobs_)));
  workspace_bytes_ =
      expanded_bytes_ + jobs_.size() * sizeof(PieceQueue) + pieces_ * sizeof(LzwPiece);
  for (CodecPart& part : parts_) {
    part.table_offset = append(part.plan->table());
    part.workspace_offset = round_up(workspace_bytes_, 16);
    workspace_bytes_ = part.workspace_offset + part.plan->workspace_bytes();
  }
}

void DecodePlan::launch(const DecodeBuffers& buffers, cudaStream_t stream) const {
  if (jobs_.empty()) return;
  auto* queues = reinterpret_cast<PieceQueue*>(buffers.workspace + expanded_bytes_);
  const std::int64_t mean_rows = ceil_div(kept_rows_, std::ssize(jobs_));
  const DecodeArguments arguments{.jobs = reinterpret_cast<const SegmentJob*>(buffers.jobs),
                                  .job_count = static_cast<std::uint32_t>(jobs_.size()),
                                  .warps_per_job = static_cast<std::uint32_t>(mean_rows),
                                  .input = reinterpret_cast<const std::uint8_t*>(buffers.input),
                                  .queues = queues,
                                  .pieces = reinterpret_cast<LzwPiece*>(queues + jobs_.size()),
                                  .expanded = reinterpret_cast<std::uint8_t*>(buffers.workspace),
                                  .staged = reinterpret_cast<std::uint8_t*>(buffers.staged),
                                  .pitch = pitch_,
                                  .failed = buffers.failed};
  if (pieces_ > 0) launch_survey(arguments, stream);
  if (workers_ > 0) launch_expansion(arguments, workers_, stream);
  for (const CodecPart& part : parts_) {
    part.plan->launch({buffers.jobs + part.table_offset, arguments.input, arguments.expanded,
                       buffers.workspace + part.workspace_offset, buffers.failed},
                      stream);
  }
  launch_finish(arguments, has_planes_, stream);
}

}  // namespace restride::gpu
