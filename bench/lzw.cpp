// The GPU's LZW decoder on 1 GiB of 2048 x 2048 uint16 frames that libtiff encoded with
// predictor 2.

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>

#include "base/fail.h"
#include "bench/camera.h"
#include "bench/device.h"
#include "bench/harness.h"
#include "bench/libtiff_strips.h"
#include "bench/nvtiff_peer.h"
#include "kernels/cuda/cuda_backend.h"
#include "kernels/cuda/decode/decode_plan.h"

namespace restride::bench::lzw {
namespace {

constexpr std::int64_t kSide = 2048;
constexpr std::int64_t kRowBytes = kSide * 2;
constexpr std::int64_t kFrameBytes = kSide * kRowBytes;
constexpr std::int64_t kFrames = 128;
/// Encoding is slow, so these repeat, each time at another address.
constexpr std::int64_t kDistinctFrames = 2;
constexpr int kSubmitters = 16;
constexpr Encoding kEncoding{.codec = Codec::kLzw, .predictor = 2, .bits = 16};

Bytes flat_frames() {
  Bytes frames(kDistinctFrames * kFrameBytes);
  for (std::size_t at = 0; at < frames.size(); at += 2) frames[at] = std::byte{100};
  return frames;
}

/// The stack as stored, and a place on the card to decode it to.
class Stack {
 public:
  Stack(const Bytes& frames, std::int64_t strip_rows, std::string name)
      : name_(std::move(name)), format_{kEncoding, strip_rows, kSide}, frames_(frames) {
    const std::int64_t strip_bytes = format_.decoded_bytes();
    for (auto strip = frames.begin(); strip != frames.end(); strip += strip_bytes) {
      strips_.push_back(libtiff_encode(format_, {strip, strip + strip_bytes}));
    }
    std::int64_t offset = 0;
    for (std::int64_t strip = 0; strip < kFrames * strips_per_frame(); ++strip) {
      const std::int64_t size = std::ssize(strips_[strip % strips_.size()]);
      segments_.push_back({offset, size, kEncoding, 2, strip_rows, kSide,
                           Window{.rows = strip_rows, .columns = kSide}, strip * strip_bytes});
      offset += size;
    }
    stored_.resize(offset + 16);
    for (std::size_t strip = 0; strip < segments_.size(); ++strip) {
      const Bytes& bytes = strips_[strip % strips_.size()];
      std::memcpy(&stored_[segments_[strip].input_offset], bytes.data(), bytes.size());
    }
  }

  double ratio() const { return static_cast<double>(decoded_.size()) / std::ssize(stored_); }

  /// The first frames as one block, with the stored bytes already on the card.
  double rate_on_card(std::int64_t frames) const {
    const auto segments = std::span(segments_).first(frames * strips_per_frame());
    const auto plan = gpu::DecodePlan::make(task_for(stored_, segments, frames));
    if (!plan) fail(ErrorCode::kInternal, "the GPU declined {}", name_);
    std::uint32_t failed = 0;
    const DeviceBuffer flag(std::as_bytes(std::span(&failed, 1)));
    const DeviceBuffer jobs(plan->jobs());
    const DeviceBuffer input(stored_);
    const DeviceBuffer workspace(plan->workspace_bytes());
    workspace.randomize(2);
    const gpu::DecodeBuffers buffers{jobs.data(), input.data(), workspace.data(), decoded_.data(),
                                     reinterpret_cast<std::uint32_t*>(flag.data())};
    const double rate = checked_rate(
        [&] { return device_seconds([&] { plan->launch(buffers, nullptr); }); }, frames);
    flag.download(std::as_writable_bytes(std::span(&failed, 1)));
    require_correct(failed == 0, name_);
    return rate;
  }

  /// As the engine does it: threads give the back end one frame each, from pinned host memory.
  double rate_from_host(Backend& backend) {
    const auto pinned = backend.pin(stored_);
    const auto program = backend.prepare({});
    const auto run_all = [&] {
      std::atomic<std::int64_t> next = 0;
      std::vector<std::future<void>> submitters(kSubmitters);
      for (auto& submitter : submitters) {
        submitter = std::async(std::launch::async, [&] {
          for (auto frame = next++; frame < kFrames; frame = next++) run_frame(*program, frame);
        });
      }
      for (auto& submitter : submitters) submitter.get();
    };
    return checked_rate([&] { return median_of(5, [&] { return seconds_for(run_all); }); });
  }

#ifdef RESTRIDE_HAS_NVTIFF
  double rate_of_nvtiff(Backend& backend) const {
    Bytes file = tiff_of_strips(format_, strips_, strips_per_frame(), kFrames);
    const auto pinned = backend.pin(file);
    return checked_rate([&] { return nvtiff_seconds(file, decoded_.data(), kRowBytes, kSide); });
  }
#endif

 private:
  std::int64_t strips_per_frame() const { return kSide / format_.rows; }

  static BlockTask task_for(std::span<const std::byte> input,
                            std::span<const EncodedSegment> segments, std::int64_t frames) {
    return {input, segments, frames * kSide, kRowBytes, kRowBytes};
  }

  void run_frame(const Program& program, std::int64_t frame) const {
    const auto first = segments_.begin() + frame * strips_per_frame();
    std::vector<EncodedSegment> segments(first, first + strips_per_frame());
    for (EncodedSegment& segment : segments) {
      segment.input_offset -= first->input_offset;
      segment.staged_offset -= first->staged_offset;
    }
    const std::int64_t size = segments.back().input_offset + segments.back().byte_count + 16;
    const Transform copy{.loops = {{kSide * kSide, 2, 2}}};
    BlockTask task = task_for(std::span(stored_).subspan(first->input_offset, size), segments, 1);
    task.transforms = {&copy, 1};
    task.output = decoded_.data() + frame * kFrameBytes;
    task.output_bytes = kFrameBytes;
    task.output_placement.kind = Placement::Kind::kDevice;
    require_correct(program.run(task).decoded, name_);
  }

  double checked_rate(const std::function<double()>& measure_seconds,
                      std::int64_t frames = kFrames) const {
    decoded_.randomize(1);
    const double seconds = measure_seconds();
    const std::int64_t distinct = std::min(frames, kDistinctFrames);
    const std::int64_t period = distinct * kFrameBytes;
    const Transform repeated{.source_type = DType::kUint64,
                             .loops = {{frames / distinct, 0, period}, {period / 8, 8, 8}}};
    require_correct(count_wrong(repeated, frames_.data(), decoded_.data()) == 0, name_);
    return static_cast<double>(frames * kFrameBytes) / seconds / 1e9;
  }

  std::string name_;
  StripFormat format_;
  DeviceBuffer frames_;
  DeviceBuffer decoded_{kFrames * kFrameBytes};
  std::vector<Bytes> strips_;
  std::vector<EncodedSegment> segments_;
  Bytes stored_;
};

Row measure(const Bytes& frames, std::int64_t strip_rows, const std::string& name,
            Backend& backend) {
  Stack stack(frames, strip_rows, name);
  Row row{name,
          stack.rate_on_card(kFrames),
          {{"rows_per_strip", strip_rows},
           {"compression_ratio", stack.ratio()},
           {"one_frame_gb_per_s", stack.rate_on_card(1)},
           {"from_host_gb_per_s", stack.rate_from_host(backend)}}};
#ifdef RESTRIDE_HAS_NVTIFF
  row.fields.emplace_back("nvtiff_from_host_gb_per_s", stack.rate_of_nvtiff(backend));
#endif
  return row;
}

void run_suite(const Report& report) {
  const auto backend = make_cuda_backend({.devices = {0}});
  constexpr std::array<std::int64_t, 3> kStripRows{2, 64, kSide};
  const Bytes noise = camera_frames(kDistinctFrames, kSide, 0);
  for (const std::int64_t rows : kStripRows) {
    report(measure(noise, rows, fmt::format("noise-{}", rows), *backend));
  }

  const auto report_slowest = [&](const Bytes& frames, const std::string& name) {
    std::array<Row, kStripRows.size()> rows;
    std::ranges::transform(kStripRows, rows.begin(), [&](std::int64_t strip_rows) {
      return measure(frames, strip_rows, name, *backend);
    });
    report(std::ranges::min(rows, {}, &Row::gb_per_s));
  };
  report_slowest(flat_frames(), "flat");
  report_slowest(camera_frames(kDistinctFrames, kSide, kSide * 0.45), "saturated");
}

const Suite kSuite("lzw", "decoding LZW strips on the GPU", run_suite);

}  // namespace
}  // namespace restride::bench::lzw
