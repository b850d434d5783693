#include "engine/references.h"

#include <mutex>
#include <optional>
#include <thread>

#include "base/fail.h"
#include "engine/dense_run.h"
#include "engine/host_copy.h"

namespace restride {

struct ReferenceArrays {
  struct Key {
    const Source* dark = nullptr;
    const Source* flat = nullptr;
    ReferenceLayout layout;
    DType type = DType::kFloat32;

    bool operator==(const Key&) const = default;
  };

  Key key;
  /// Held by the job that fills the arrays.
  std::mutex filling;
  bool filled = false;
  std::shared_ptr<void> reservation;
  std::optional<Buffer> dark;
  std::optional<Buffer> gain;
};

namespace {

constexpr std::int64_t kRoomForBlocks = std::int64_t{1} << 20;

/// The sources in the key stay alive, since every owner of the arrays is a job that holds them.
std::shared_ptr<ReferenceArrays> shared_arrays(Resources& resources,
                                               const ReferenceArrays::Key& key) {
  const std::lock_guard lock(resources.references_mutex);
  std::erase_if(resources.references, [](const auto& entry) { return entry.expired(); });
  for (const auto& entry : resources.references) {
    if (auto arrays = entry.lock(); arrays && arrays->key == key) return arrays;
  }
  auto arrays = std::make_shared<ReferenceArrays>();
  arrays->key = key;
  resources.references.push_back(arrays);
  return arrays;
}

template <typename Real>
void flat_to_gain(std::span<std::byte> flat, std::span<const std::byte> dark) {
  auto* gain = reinterpret_cast<Real*>(flat.data());
  const auto* offsets = reinterpret_cast<const Real*>(dark.data());
  constexpr auto kLeast = static_cast<Real>(1e-6);
  for (std::size_t at = 0; at < flat.size() / sizeof(Real); ++at) {
    const Real difference = dark.empty() ? gain[at] : gain[at] - offsets[at];
    // In this form a NaN stays, as in NumPy's maximum.
    gain[at] = difference < kLeast ? kLeast : difference;
  }
}

std::shared_ptr<void> reserve_references(JobContext& context, std::int64_t bytes) {
  // Jobs together reserve at most half, so that each can still plan its blocks.
  const std::int64_t ceiling = std::max(bytes, context.resources.options.memory_bytes / 2);
  const auto check = [&] { context.check_cancelled(); };
  MemoryPool& pool = *context.resources.memory;
  while (true) {
    if (auto owner = pool.try_reserve(bytes, ceiling + context.resources.lent_bytes, check)) {
      return owner;
    }
    if (bytes + context.resources.lent_bytes >= context.resources.options.memory_bytes) {
      fail_budget(bytes + context.resources.lent_bytes + kRoomForBlocks, context.memory_bytes);
    }
    check();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace

References::References(JobContext& context, const Job& job, const JobPlan& whole,
                       ProgressRange progress)
    : arithmetic_(whole.arithmetic) {
  if (!job.dark && !job.flat) return;
  layout_ = reference_layout(job, whole.dense ? *whole.dense : whole.items->plan(0),
                             whole.dense.has_value());
  std::int64_t bytes = size_of(arithmetic_.compute_type);
  for (const ReferenceAxis& axis : layout_) bytes = checked_product(bytes, axis.count);
  const std::int64_t total = job.dark && job.flat ? 2 * bytes : bytes;
  if (total >= context.memory_bytes) fail_budget(total + kRoomForBlocks, context.memory_bytes);

  const auto series = [&](const std::shared_ptr<const Dataset>& input) {
    return input ? &reference_series(*input, job.request) : nullptr;
  };
  arrays_ = shared_arrays(context.resources,
                          {series(job.dark), series(job.flat), layout_, arithmetic_.compute_type});
  std::unique_lock lock(arrays_->filling, std::try_to_lock);
  for (; !lock; static_cast<void>(lock.try_lock())) {
    context.check_cancelled();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  if (!arrays_->reservation) arrays_->reservation = reserve_references(context, total);
  context.held_bytes += total;
  if (!arrays_->filled) fill(context, bytes, progress);
  if (job.dark) arithmetic_.dark = arrays_->dark->bytes();
  if (job.flat) arithmetic_.gain = arrays_->gain->bytes();
}

void References::fill(JobContext& context, std::int64_t bytes, ProgressRange progress) {
  std::span<std::byte> dark;
  if (arrays_->key.dark != nullptr) {
    dark = arrays_->dark.emplace(bytes).bytes();
    average(context, *arrays_->key.dark, dark, progress.part(0, 0.5));
  }
  if (arrays_->key.flat != nullptr) {
    const std::span gain = arrays_->gain.emplace(bytes).bytes();
    average(context, *arrays_->key.flat, gain, progress.part(0.5, 1));
    (arithmetic_.compute_type == DType::kFloat32 ? flat_to_gain<float>
                                                 : flat_to_gain<double>)(gain, dark);
  }
  arrays_->filled = true;
}

void References::average(JobContext& context, const Source& source, std::span<std::byte> array,
                         ProgressRange progress) const {
  const DType type = arithmetic_.compute_type;
  const Plan plan = averaging_plan(source, layout_);
  const Compute mean(*context.resources.options.cpu,
                     {.compute_type = size_of(source.info().dtype) > 2 ? DType::kFloat64 : type,
                      .output_type = type});
  const HostCopy copy(mean.backend, type);
  // The series may lack axes that the other of dark and flat has, and repeats along those.
  const auto write = [&](const Block& block) {
    const Dims block_strides = dense_strides(block.box.extent, size_of(type));
    Dims extent;
    Dims from_strides;
    Dims to_strides;
    std::byte* to = array.data();
    std::size_t next = 0;
    for (const ReferenceAxis& axis : layout_) {
      const bool own = next < plan.order.size() && plan.axes[plan.order[next]].name == axis.name;
      extent.push_back(own ? block.box.extent[next] : axis.count);
      from_strides.push_back(own ? block_strides[next] : 0);
      to_strides.push_back(axis.stride * size_of(type));
      if (own) to += block.box.origin[next++] * to_strides.back();
    }
    copy(extent, block.bytes.data(), from_strides, to, to_strides);
  };
  run_dense(
      context, mean, plan,
      {.shape = plan.extents(), .needs = {.order = SinkNeeds::Order::kConcurrent}, .write = write},
      progress);
}

}  // namespace restride
