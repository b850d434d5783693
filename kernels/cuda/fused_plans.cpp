#include "kernels/cuda/fused_plans.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <tuple>

#include "base/dtype.h"
#include "base/fail.h"

namespace restride::gpu {
namespace {

/// A shorter side leaves most of a tile's threads idle.
constexpr std::int64_t kMinFusedTileSide = 16;
/// Blocks take more frames each only while there are this many of them.
constexpr std::int64_t kEnoughTiledBlocks = 4096;
constexpr std::int64_t kMaxBlockFrames = 8;
constexpr std::int64_t kMaxBandTiles = 16;
constexpr std::int64_t kLineBytes = 128;
/// With fewer threads than this the card is mostly idle, so several share each large bin.
constexpr std::int64_t kEnoughThreads = 1 << 16;
constexpr std::int64_t kMaxBinSize = (std::int64_t{1} << 31) - 1;

/// Bins count as huge when they have more values than this, and there are fewer of them.
constexpr std::int64_t kHugeBinSize = 2048;

std::uint32_t bin_size_of(const Transform& transform) {
  const std::int64_t size = index_count(transform.bins);
  if (size > kMaxBinSize) {
    fail(ErrorCode::kLimitExceeded, "a bin of {} values is over the GPU's limit of {}", size,
         kMaxBinSize);
  }
  return static_cast<std::uint32_t>(size);
}

Offsets origin_of(const Transform& transform) {
  return {transform.source_offset, transform.target_offset, transform.reference_offset};
}

/// The loop along which each thread takes its several elements. Threads lie along the last loop, so
/// another serves best: one that reuses the references, and then one that reuses cache lines.
std::size_t strand_loop(const Loops& loops, int depth) {
  const auto cost = [&](const Loop& loop) {
    return std::tuple(-std::min<std::int64_t>(loop.extent, depth), &loop == &loops.back(),
                      loop.reference != 0, std::abs(loop.source));
  };
  return std::ranges::min_element(loops, {}, cost) - loops.begin();
}

Strands plan_strands(const Transform& part, const Loops& loops, int depth, Nest& threads) {
  const std::size_t chosen = strand_loop(loops, depth);
  const Loop& loop = loops[chosen];
  // Along the last loop, neighbouring threads must still take neighbouring elements.
  const std::int64_t spacing =
      &loop == &loops.back() ? std::min<std::int64_t>(ceil_div(loop.extent, depth), kWarpSize) : 1;
  for (std::size_t at = loops.size(); at-- > 0;) {
    if (at == chosen) {
      threads.push(Axis::in_pieces({spacing, loop.source, loop.target, loop.reference}, 1));
      threads.push(Axis::in_pieces(loop, spacing * depth));
    } else {
      threads.push(Axis::of(loops[at]));
    }
  }
  return {part.source_type, origin_of(part), Axis::in_pieces(loop, spacing).stride,
          static_cast<std::int32_t>(loop.extent)};
}

/// The loop to read along when the last one is a poor choice, or null.
const Loop* loop_to_read_along(const Loops& loops) {
  const Loop& last = loops.back();
  if (last.extent < kMinFusedTileSide || std::abs(last.source) <= kSectorBytes) return nullptr;
  const Loop* best = &last;
  for (const Loop& loop : loops) {
    if (loop.extent >= kMinFusedTileSide && std::abs(loop.source) < std::abs(best->source)) {
      best = &loop;
    }
  }
  return std::abs(best->source) <= kSectorBytes ? best : nullptr;
}

TiledPlan plan_tiled(const Transform& part, const Recipe& recipe, const Loop& across) {
  const Loops& loops = part.loops;
  const Loop& down = loops.back();
  TiledPlan plan{recipe, part.source_type, origin_of(part), Axis::of(across), Axis::of(down)};
  plan.tiles_across = Divisor::of(ceil_div(across.extent, kFusedTileSide));
  const std::int64_t tiles_down = ceil_div(down.extent, kFusedTileSide);
  std::uint32_t taken = 1U << (&across - loops.begin()) | 1U << (loops.size() - 1);

  // Tiles that share their references run together, while those are cached.
  const bool has_references = recipe.operands.dark != nullptr || recipe.operands.gain != nullptr;
  auto target_bits = reinterpret_cast<std::intptr_t>(recipe.operands.target + part.target_offset);
  for (std::size_t at = loops.size() - 1; at-- > 0;) {
    target_bits |= loops[at].target;
    if ((taken >> at & 1) != 0 || loops[at].reference != 0 || !has_references) continue;
    taken |= 1U << at;
    Axis axis = Axis::of(loops[at]);
    if (axis.extent.value > plan.frames.extent.value) std::swap(axis, plan.frames);
    plan.outer.push(axis);
  }

  // Tiles that share sectors of the target must run together too, so they stay with one frame.
  const std::int64_t frames = plan.frames.extent.value;
  if (target_bits % kSectorBytes != 0) {
    plan.band_tiles = Divisor::of(ceil_div(tiles_down, ceil_div(tiles_down, kMaxBandTiles)));
  } else if (recipe.carrier == Carrier::kFloat && !recipe.has_clip && !recipe.has_one_range) {
    const std::int64_t tiles =
        index_count(loops) / across.extent / down.extent * plan.tiles_across.value * tiles_down;
    const auto most = std::clamp<std::int64_t>(tiles / kEnoughTiledBlocks, 2, kMaxBlockFrames);
    plan.block_frames = static_cast<int>(ceil_div(frames, ceil_div(frames, most)));
    // Neighbours that share lines of the target go in pairs.
    if (target_bits % kLineBytes != 0 && tiles_down > 1) plan.band_tiles = Divisor::of(2);
  }
  plan.frame_groups = Divisor::of(ceil_div(frames, plan.block_frames));
  plan.outer.push(Axis::in_pieces(down, std::int64_t{kFusedTileSide} * plan.band_tiles.value));
  plan.outer.push_rest(loops, taken);
  return plan;
}

}  // namespace

Recipe recipe_for(const Arithmetic& arithmetic, const Operands& operands) {
  Recipe recipe{
      .operands = operands,
      .carrier = arithmetic.compute_type == DType::kFloat64 ? Carrier::kDouble : Carrier::kFloat,
      .output_type = arithmetic.output_type,
      .output_size = static_cast<int>(size_of(arithmetic.output_type)),
      .minus_log = arithmetic.minus_log,
      .bin_mean = arithmetic.bin_mode == BinMode::kMean,
      .has_scale = arithmetic.scale.has_value(),
      .has_offset = arithmetic.offset.has_value(),
      .round_down = arithmetic.rounding == Rounding::kDown,
      .scale = arithmetic.scale.value_or(1),
      .offset = arithmetic.offset.value_or(0),
      .has_clip = arithmetic.clip.has_value(),
      .clip = arithmetic.clip.value_or(ValueRange())};
  if (arithmetic.rescale) {
    recipe.has_one_range = arithmetic.rescale->ranges.size() == 1;
    recipe.ranges_clip = arithmetic.rescale->clips;
    recipe.range = arithmetic.rescale->ranges.at(0);
  }
  if (!is_float(recipe.output_type) && recipe.output_size < 8) {
    const std::int64_t values = std::int64_t{1} << 8 * recipe.output_size;
    recipe.lowest = kind_of(recipe.output_type) == 'i' ? -values / 2 : 0;
    recipe.highest = recipe.lowest + values - 1;
  }
  return recipe;
}

std::optional<Lookups> lookups_for(const Arithmetic& arithmetic) {
  const std::size_t size = size_of(arithmetic.compute_type);
  const std::size_t pixels = std::max(arithmetic.dark.size(), arithmetic.gain.size()) / size;
  const std::size_t frames = std::max(arithmetic.weights.size(), arithmetic.air.size()) / size;
  const std::size_t ranges = arithmetic.rescale ? arithmetic.rescale->ranges.size() : 0;
  if (frames == 0 && ranges <= 1 && !arithmetic.bins_first) return std::nullopt;
  const auto bits = [](std::size_t count) { return static_cast<int>(std::bit_width(count)); };
  // Threads past the end of a loop work out indices too, and those must not overflow.
  constexpr int kMostBits = 58;
  if (bits(pixels) + bits(frames) + bits(ranges) > kMostBits) {
    fail(ErrorCode::kLimitExceeded,
         "{} pixels of a flat, {} frames and {} ranges are too many for the GPU at once: give "
         "--backend cpu",
         pixels, frames, ranges);
  }
  return Lookups{arithmetic.bins_first, bits(pixels), bits(pixels) + bits(frames)};
}

Transform packed(Transform transform, const Lookups& lookups) {
  // An index into arrays that are absent has no bits.
  const auto pack = [&](std::int64_t pixel, std::int64_t frame, std::int64_t range) {
    return (lookups.frame_shift > 0 ? pixel : 0) +
           (lookups.range_shift > lookups.frame_shift ? frame << lookups.frame_shift : 0) +
           (range << lookups.range_shift);
  };
  transform.reference_offset =
      pack(transform.reference_offset, transform.frame_offset, transform.range_offset);
  for (Loops* loops : {&transform.loops, &transform.bins}) {
    for (Loop& loop : *loops) loop.reference = pack(loop.reference, loop.frame, loop.range);
  }
  return transform;
}

bool runs_alone(const Transform& transform) {
  return transform.bins.empty() || (index_count(transform.bins) > kHugeBinSize &&
                                    index_count(transform.loops) < kHugeBinSize);
}

void launch_elementwise(const Transform& part, const Arithmetic& arithmetic,
                        const Operands& operands, cudaStream_t stream) {
  Recipe recipe = recipe_for(arithmetic, operands);
  if (is_pure_move(arithmetic, part)) recipe.carrier = Carrier::kBits;
  const Loops& loops = part.loops;
  if (!part.bins.empty()) {
    HugeBinsPlan plan{.recipe = recipe, .bin_size = bin_size_of(part)};
    plan.strands = plan_strands(part, part.bins, kBatchDepth, plan.threads);
    plan.outputs.push_rest(loops, 0);
    return launch_huge_bins(plan, stream);
  }
  if (const Loop* across = loop_to_read_along(loops)) {
    return launch_tiled(plan_tiled(part, recipe, *across), stream);
  }
  DirectPlan plan{recipe};
  plan.strands = plan_strands(part, loops, depth_of(recipe.carrier), plan.threads);
  launch_direct(plan, stream);
}

void BatchItems::append(const Transform& part, const Arithmetic& arithmetic) {
  Nest teams;
  BatchItem item{.strands = plan_strands(part, part.loops, kBatchDepth, teams),
                 .first_warp = warps,
                 .first_axis = std::ssize(axes),
                 .teams = teams.size,
                 .bin_size = bin_size_of(part),
                 .rank = static_cast<std::uint8_t>(teams.rank),
                 .bin_rank = static_cast<std::uint8_t>(part.bins.size()),
                 .is_move = is_pure_move(arithmetic, part)};
  axes.insert(axes.end(), teams.axes, teams.axes + teams.rank);
  for (std::size_t at = part.bins.size(); at-- > 0;) axes.push_back(Axis::of(part.bins[at]));
  std::int64_t threads = teams.size;
  while (threads < kEnoughThreads && 1 << item.team_shift < kWarpSize &&
         item.bin_size >> item.team_shift >= 2 * kWarpSize) {
    ++item.team_shift;
    threads *= 2;
  }
  warps += ceil_div(threads, kWarpSize);
  items.push_back(item);
}

}  // namespace restride::gpu
