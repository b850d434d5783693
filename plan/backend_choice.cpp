#include "plan/backend_choice.h"

#include <algorithm>
#include <array>

#include "kernels/card_streams.h"
#include "plan/crops.h"
#include "plan/planning.h"
#include "plan/stages.h"
#include "store/distant_file.h"

namespace restride {
namespace {

// The model behind `--backend auto`; docs/performance.md has the measurements.
constexpr double kGpuStartSeconds = 0.5;
constexpr double kGpuBytesPerSecond = 15e9;
// What the GPU takes off one core, in seconds per stored byte.
constexpr double kLogarithmSeconds = 1 / 1e9;
constexpr double kMedianOf9Seconds = 1 / 4e9;
constexpr double kMedianOf25Seconds = 1 / 0.8e9;

/// Decoded bytes a second.
struct CodecRates {
  double on_a_core = 0;
  /// Of one chunk, however idle the card.
  double of_a_stream = kGpuBytesPerSecond;
};

CodecRates rates_of(Codec codec) {
  switch (codec) {
    case Codec::kLzw:
      return {0.4e9};
    case Codec::kZlib:
    case Codec::kGzip:
      return {0.35e9, 0.65e9};
    case Codec::kZstd:
      return {0.5e9, 2.5e9};
    case Codec::kBlosc:
    case Codec::kBitshuffleLz4:
    case Codec::kBitshuffleZstd:
      return {1.1e9};
    default:
      return {};
  }
}

struct InputSeconds {
  /// What the GPU takes off one core, and what it needs itself. Both are for one byte.
  double decoding = 0;
  double on_the_card = 1 / kGpuBytesPerSecond;
};

InputSeconds input_seconds(const View& view, int threads) {
  const ArraySpec& spec = *view.spec;
  const Codec codec = spec.encoding.codec;
  const CodecRates rates = rates_of(codec);
  if (rates.on_a_core == 0 ||
      !has_enough_streams(view, gpu::fewest_streams(codec, gpu_workers(threads)))) {
    return {};
  }
  const std::int64_t in_block = std::clamp<std::int64_t>(kMostForStreams / spec.max_decoded_bytes,
                                                         1, gpu::streams_wanted(codec));
  const double rate = rates.of_a_stream * static_cast<double>(gpu::kLanes * in_block);
  return {1 / rates.on_a_core, 1 / std::min(rate, kGpuBytesPerSecond)};
}

struct OutputSeconds {
  /// What the GPU takes off one core.
  double encoding = 0;
  /// What neither back end can shorten.
  double writing = 0;
};

OutputSeconds output_seconds(const SinkNeeds& needs, const ResultInfo& result, std::int64_t jobs) {
  // Per byte of the result.
  constexpr double kEncodeSeconds = 1 / 0.37e9;
  constexpr double kPyramidSeconds = 1 / 0.22e9;
  constexpr double kOneFileSeconds = 1 / 6e9;
  if (!needs.encoding || needs.encoding->level != kFastLevel ||
      needs.encoding->encoding.codec == Codec::kBloscLz4) {
    return {};
  }
  const auto bytes = static_cast<double>(result.arrays.at(0).byte_count);
  return {bytes * static_cast<double>(jobs) *
              (needs.level_units.empty() ? kEncodeSeconds : kPyramidSeconds),
          needs.file_extent.empty() ? bytes * kOneFileSeconds : 0};
}

/// Whether the CPU only has to read the result's bytes.
bool is_plain_copy(const Job& job, const JobPlan& whole) {
  const MapStage map{.arithmetic = whole.arithmetic, .corrects = is_corrected(job)};
  return whole.result.pack == Packing::kDense && whole.dense->spec->is_plain() &&
         map.only_moves(whole.dense->dtype()) && stages_in_result_order(*whole.dense);
}

}  // namespace

bool gpu_pays_off(const JobPlan& whole, const SinkNeeds& needs, int threads, std::int64_t jobs) {
  const View view = whole.first_view();
  if (volume(view.extents()) == 0) return false;
  const double bytes = static_cast<double>(Staging(view).bytes()) *
                       static_cast<double>(whole.dense ? 1 : whole.items->size()) *
                       static_cast<double>(jobs);
  double saved = whole.arithmetic.minus_log ? kLogarithmSeconds : 0;
  if (view.outliers && whole.dense) {
    saved += view.outliers->size == 3 ? kMedianOf9Seconds : kMedianOf25Seconds;
  }
  const InputSeconds input = whole.dense ? input_seconds(view, threads) : InputSeconds();
  saved += input.decoding;
  const auto [encoding, writing] = output_seconds(needs, whole.result, jobs);
  return std::max((bytes * saved + encoding) / threads, writing) >
         kGpuStartSeconds + std::max(bytes * input.on_the_card, writing);
}

int threads_for(const Request& request, int engine_threads) {
  return request.threads > 0 ? std::min(request.threads, engine_threads) : engine_threads;
}

bool reads_distant_files(const Job& job) {
  if (job.crops) {
    return std::ranges::any_of(job.crops->stacks, reads_distant_files, &Crops::Stack::job);
  }
  return std::ranges::any_of(
      std::array{job.stack, job.dark, job.flat, job.flat_after}, [](const auto& input) {
        return input && !input->series.empty() && is_distant(input->series[0]->spec().cost);
      });
}

int window_for(const Job& job, const JobPlan& whole, bool on_device, int engine_threads,
               int part_count) {
  const int threads = threads_for(job.request, engine_threads);
  constexpr int kDistantBlocks = 48;
  if (reads_distant_files(job)) return std::max(kDistantBlocks / part_count, gpu_workers(threads));
  if (on_device) return gpu_workers(threads);
  if (part_count > 1 && job.request.threads == 0 && is_plain_copy(job, whole)) {
    // Sending is most of the work, and goes fastest on the core that has just read the bytes.
    return std::max(threads / 2 / part_count, 1);
  }
  // One more block than workers keeps them busy while the job's own thread delivers.
  return threads == engine_threads && threads > 1 ? threads + 1 : threads;
}

}  // namespace restride
