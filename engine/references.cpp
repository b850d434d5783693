#include "engine/references.h"

#include <thread>

#include "core/fail.h"
#include "engine/dense_run.h"
#include "engine/host_copy.h"

namespace restride {
namespace {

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
  constexpr std::int64_t kRoomForBlocks = std::int64_t{1} << 20;
  if (bytes >= context.memory_bytes) fail_budget(bytes + kRoomForBlocks, context.memory_bytes);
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
  reservation_ = reserve_references(context, total);
  context.held_bytes += total;

  if (job.dark) {
    const std::span dark = dark_.emplace(bytes).bytes();
    average(context, reference_series(*job.dark, job.request), dark, progress.part(0, 0.5));
    arithmetic_.dark = dark;
  }
  if (job.flat) {
    const std::span gain = gain_.emplace(bytes).bytes();
    average(context, reference_series(*job.flat, job.request), gain, progress.part(0.5, 1));
    (arithmetic_.compute_type == DType::kFloat32 ? flat_to_gain<float>
                                                 : flat_to_gain<double>)(gain, arithmetic_.dark);
    arithmetic_.gain = gain;
  }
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
