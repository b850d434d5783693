// The stream is cut into bands: contiguous ranges that hold whole units of the sink. While one band
// fills, workers cut the ones before it into tiles and write those. Bands that do not fit in memory
// lie in a scratch file.

#include "formats/sink_receiver.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <optional>
#include <vector>

#include "base/thread_pool.h"
#include "formats/staged_output.h"
#include "formats/tiling.h"

namespace restride {
namespace {

struct BandPlan {
  Grid bands;
  Dims tile;
  int workers = 1;
  /// How many bands are held at once.
  std::int64_t slots = 1;
  bool in_memory = true;
};

/// The most whole units that take about `bytes`.
Dims grow_unit(const Dims& shape, Dims unit, std::int64_t element_size, std::int64_t bytes) {
  const Dims counts = units_per_box(shape, unit, bytes / (volume(unit) * element_size));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    unit[axis] = std::min(unit[axis] * counts[axis], shape[axis]);
  }
  return unit;
}

BandPlan plan_bands(const ArrayInfo& array, const SinkNeeds& needs, const OutputOptions& options) {
  // A tile should stay in the cache, unless it is read from disk, where long runs matter more.
  constexpr std::int64_t kTileBytes = 1 << 20;
  constexpr std::int64_t kSpilledTileBytes = 16 << 20;
  const Dims shape = storage_shape(array);
  const std::int64_t element_size = size_of(array.dtype);
  Dims unit = shape;
  Dims slab = shape;
  bool inside = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    unit[axis] = std::min(needs.unit[axis], shape[axis]);
    if (!inside) slab[axis] = unit[axis];
    inside |= unit[axis] > 1;
  }

  const std::int64_t memory = options.memory_bytes;
  const std::int64_t least = volume(unit) * element_size + needs.scratch_bytes;
  if (least > memory) fail_budget(least, memory);
  const std::int64_t workers = std::clamp<std::int64_t>(memory / 2 / least, 1, options.threads);
  const std::int64_t tile_room = memory / 2 / workers - needs.scratch_bytes;
  const std::int64_t tile_bytes = std::min(tile_room, kTileBytes);
  const Dims band = grow_unit(shape, slab, element_size, tile_bytes);
  BandPlan plan{.bands = tiling(shape, band),
                .tile = grow_unit(band, unit, element_size, tile_bytes),
                .workers = static_cast<int>(workers)};

  const std::int64_t working = workers * (volume(plan.tile) * element_size + needs.scratch_bytes);
  const std::int64_t wanted = 1 + ceil_div(2 * workers, tiling(band, plan.tile).size());
  plan.slots = std::min(wanted, (memory - working) / (volume(band) * element_size));
  if (plan.slots < std::min<std::int64_t>(plan.bands.size(), 2)) {
    plan.in_memory = false;
    plan.slots = 2;
    plan.tile = grow_unit(band, unit, element_size, std::min(tile_room, kSpilledTileBytes));
  }
  return plan;
}

class SinkReceiver final : public Receiver {
 public:
  SinkReceiver(std::unique_ptr<Sink> sink, OutputOptions options)
      : sink_(std::move(sink)), options_(std::move(options)) {}
  ~SinkReceiver() override { abandoned_ = true; }

  void begin(const ResultInfo& result) override {
    const ArrayInfo& array = result.arrays.at(0);
    element_size_ = size_of(array.dtype);
    plan_ = plan_bands(array, sink_->begin(result), options_);
    slot_bytes_ = volume(plan_.bands.extent) * element_size_;
    slots_.resize(plan_.slots);
    if (!plan_.in_memory) scratch_ = scratch_for(options_);
    workers_.emplace(plan_.workers);
  }

  void receive(std::size_t, std::int64_t, std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      const Box band = plan_.bands.box(band_);
      const std::int64_t slot = band_ % plan_.slots;
      if (filled_ == 0) make_ready(slots_[slot]);
      const std::int64_t missing = volume(band.extent) * element_size_ - filled_;
      const std::span piece = bytes.first(std::min(missing, std::ssize(bytes)));
      if (plan_.in_memory) {
        std::memcpy(slots_[slot].bytes.get() + filled_, piece.data(), piece.size());
      } else {
        scratch_.write_at(slot * slot_bytes_ + filled_, piece);
      }
      bytes = bytes.subspan(piece.size());
      filled_ += std::ssize(piece);
      // The next slot must empty as this one fills. Waiting for all of it at the end would look to
      // the daemon like a stalled client.
      wait_for(slots_[(slot + 1) % plan_.slots],
               static_cast<double>(filled_) / static_cast<double>(slot_bytes_));
      if (std::ssize(piece) < missing) return;
      start_writing(band, slot);
      ++band_;
      filled_ = 0;
    }
  }

  void finish(const Summary& summary) override {
    for (Slot& slot : slots_) wait_for(slot, 1);
    sink_->finish(summary);
  }

 private:
  struct Slot {
    std::unique_ptr<std::byte[]> bytes;
    std::vector<std::future<void>> writes;
    std::size_t awaited = 0;
  };

  static void wait_for(Slot& slot, double share) {
    const auto count = static_cast<std::size_t>(share * static_cast<double>(slot.writes.size()));
    while (slot.awaited < count) slot.writes[slot.awaited++].get();
  }

  void make_ready(Slot& slot) const {
    wait_for(slot, 1);
    slot.writes.clear();
    slot.awaited = 0;
    if (plan_.in_memory && !slot.bytes) {
      slot.bytes = std::make_unique_for_overwrite<std::byte[]>(slot_bytes_);
    }
  }

  void start_writing(const Box& band, std::int64_t slot) {
    const Grid tiles = tiling(band.extent, plan_.tile);
    for (std::int64_t index = 0; index < tiles.size(); ++index) {
      const auto task = std::make_shared<std::packaged_task<void()>>(
          [this, band, tile = tiles.box(index), slot] { write_tile(band, tile, slot); });
      slots_[slot].writes.push_back(task->get_future());
      workers_->submit([task] { (*task)(); });
    }
  }

  /// `tile` is relative to the band.
  void write_tile(const Box& band, const Box& tile, std::int64_t slot) const {
    if (abandoned_) return;
    const auto size = static_cast<std::size_t>(volume(tile.extent) * element_size_);
    Block block{.box = tile};
    for (std::size_t axis = 0; axis < band.origin.size(); ++axis) {
      block.box.origin[axis] += band.origin[axis];
    }
    const std::byte* held = slots_[slot].bytes.get();
    if (plan_.in_memory && run_length(tile.extent, band.extent) == volume(tile.extent)) {
      block.bytes = {held + dot(tile.origin, dense_strides(band.extent, element_size_)), size};
      return sink_->write(block);
    }
    const auto dense = std::make_unique_for_overwrite<std::byte[]>(size);
    if (plan_.in_memory) {
      copy_box(tile, element_size_, held, band.extent, dense.get(), tile.extent);
    } else {
      for_each_run(tile, band.extent, element_size_,
                   [&](std::int64_t in_band, std::int64_t in_tile, std::int64_t bytes) {
                     scratch_.read_at(slot * slot_bytes_ + in_band,
                                      std::span(dense.get() + in_tile, bytes));
                   });
    }
    block.bytes = {dense.get(), size};
    sink_->write(block);
  }

  std::unique_ptr<Sink> sink_;
  OutputOptions options_;
  BandPlan plan_;
  std::int64_t element_size_ = 0;
  std::int64_t slot_bytes_ = 0;
  std::vector<Slot> slots_;
  Descriptor scratch_;
  /// The band being filled, and its bytes so far.
  std::int64_t band_ = 0;
  std::int64_t filled_ = 0;
  std::atomic<bool> abandoned_ = false;
  /// Last, so that its tasks end before what they use.
  std::optional<ThreadPool> workers_;
};

}  // namespace

std::unique_ptr<Receiver> make_sink_receiver(std::unique_ptr<Sink> sink,
                                             const OutputOptions& options) {
  return std::make_unique<SinkReceiver>(std::move(sink), options);
}

}  // namespace restride
