// A thread walks the terms of its results in order: of one result, or of as many neighbours as one
// 16-byte load holds. Where order cannot matter, a warp may share a result instead.

#include <cuda_fp16.h>

#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/reduce.h"
#include "kernels/ranking.h"

namespace restride::gpu {
namespace {

/// Loads that a thread has in flight.
constexpr int kTermsInFlight = 8;
/// With fewer results than this, a thread for each leaves most of the card idle.
constexpr std::int64_t kEnoughResults = 1 << 15;

template <typename Order>
struct Extreme {
  using Term = typename Order::Rank;
  using State = Term;
  /// A whole register.
  using Value = std::conditional_t<sizeof(Term) == 8, long long, int>;

  Order order;

  __device__ static Value start() { return Order::kBottom; }
  __device__ static Value joined(Value left, Value right) { return left > right ? left : right; }
  __device__ Value value_of(Term term) const { return order.rank_of(term); }
  __device__ State state_of(Value value) const { return order.bits_of(static_cast<Term>(value)); }
};

template <typename Element>
struct Sum {
  using Term = Element;
  using State = double;
  using Value = double;

  __device__ static Value start() { return 0; }
  __device__ static Value joined(Value left, Value right) { return left + right; }
  __device__ Value value_of(Term term) const {
    if constexpr (std::is_same_v<Term, __half>) {
      return __half2float(term);
    } else {
      return static_cast<double>(term);
    }
  }
  __device__ State state_of(Value value) const { return value; }
};

/// A reduction's loops, as threads take them.
struct Walk {
  const std::byte* source = nullptr;
  /// In states.
  std::int64_t first_target = 0;
  Nest results;
  Nest outer_terms;
  std::int64_t inner_terms = 1;
  std::int64_t inner_stride = 0;
  /// The threads that share a result: 1 or a warp.
  int members = 1;
};

template <typename Op>
struct ReducePlan {
  Op op;
  Walk walk;
  typename Op::State* states = nullptr;
};

template <typename Term, int K>
struct Neighbours {
  Term terms[K];

  __device__ static Neighbours at(const std::byte* address) {
    Neighbours loaded;
    if constexpr (K == 1) {
      loaded.terms[0] = *reinterpret_cast<const Term*>(address);
    } else {
      const uint4 bits = __ldg(reinterpret_cast<const uint4*>(address));
      memcpy(static_cast<void*>(&loaded), &bits, sizeof(bits));
    }
    return loaded;
  }
};

template <typename Op, int K>
__global__ void __launch_bounds__(kBlockThreads)
    reduce_kernel(const __grid_constant__ ReducePlan<Op> plan) {
  using Loaded = Neighbours<typename Op::Term, K>;
  const Walk& walk = plan.walk;
  const int members = K == 1 ? walk.members : 1;
  const std::int64_t thread = std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const std::int64_t team = members == 1 ? thread : thread / kWarpSize;
  const int member = static_cast<int>(threadIdx.x) & (members - 1);
  if (team >= walk.results.size) return;
  const Offsets result = walk.results[static_cast<std::uint32_t>(team)];

  typename Op::Value values[K];
#pragma unroll
  for (auto& value : values) value = Op::start();
  const auto take = [&](const Loaded& loaded) {
#pragma unroll
    for (int k = 0; k < K; ++k) {
      values[k] = Op::joined(values[k], plan.op.value_of(loaded.terms[k]));
    }
  };
  const std::int64_t step = members * walk.inner_stride;
  for (std::uint32_t outer = 0; outer < walk.outer_terms.size; ++outer) {
    std::int64_t at = result.source + walk.outer_terms[outer].source + member * walk.inner_stride;
    std::int64_t left = walk.inner_terms - member;
    for (; left > (kTermsInFlight - 1) * members; left -= kTermsInFlight * members) {
      Loaded loaded[kTermsInFlight];
#pragma unroll
      for (int term = 0; term < kTermsInFlight; ++term, at += step) {
        loaded[term] = Loaded::at(walk.source + at);
      }
#pragma unroll
      for (const Loaded& each : loaded) take(each);
    }
    for (; left > 0; left -= members, at += step) take(Loaded::at(walk.source + at));
  }

  for (int distance = members / 2; distance > 0; distance /= 2) {
    values[0] = Op::joined(values[0], __shfl_xor_sync(kWholeWarp, values[0], distance));
  }
  if (member != 0) return;
#pragma unroll
  for (int k = 0; k < K; ++k) {
    plan.states[walk.first_target + result.target + k] = plan.op.state_of(values[k]);
  }
}

Walk walk_of(const Transform& part, const std::byte* source) {
  Walk walk{source + part.source_offset, part.target_offset, {}, {}};
  walk.results.push_rest(part.loops, 0);
  if (part.bins.empty()) return walk;
  walk.inner_terms = part.bins.back().extent;
  walk.inner_stride = part.bins.back().source;
  if (index_count(part.bins) / walk.inner_terms > INT32_MAX) {
    throw Error(ErrorCode::kLimitExceeded, "a bin has too many rows for the GPU");
  }
  walk.outer_terms.push_rest(part.bins, 1U << (part.bins.size() - 1));
  return walk;
}

/// Whether the last loop runs through aligned chunks, for every term.
bool lies_in_chunks(const Transform& part, const std::byte* source) {
  const Loop& last = part.loops.back();
  auto bits = reinterpret_cast<std::intptr_t>(source + part.source_offset);
  for (const Loop& loop : part.loops) bits |= &loop == &last ? 0 : loop.source;
  for (const Loop& bin : part.bins) bits |= bin.source;
  return last.source == size_of(part.source_type) && last.target == 1 && bits % kChunkBytes == 0;
}

template <typename Op>
void launch_part(const Op& op, Transform part, bool order_free, const std::byte* source,
                 std::byte* target, cudaStream_t stream) {
  constexpr int kNeighbours = kChunkBytes / sizeof(typename Op::Term);
  auto* const states = reinterpret_cast<typename Op::State*>(target);
  const bool long_terms = !part.bins.empty() && part.bins.back().extent >= kWarpSize;
  const bool shares = order_free && long_terms &&
                      (index_count(part.loops) < kEnoughResults ||
                       std::abs(part.bins.back().source) < std::abs(part.loops.back().source));
  Loop& last = part.loops.back();
  if (!shares && last.extent >= kNeighbours && lies_in_chunks(part, source)) {
    const std::int64_t rest = last.extent % kNeighbours;
    const std::int64_t taken = last.extent - rest;
    last = {taken / kNeighbours, kChunkBytes, kNeighbours};
    const ReducePlan<Op> plan{op, walk_of(part, source), states};
    launch(reduce_kernel<Op, kNeighbours>, {ceil_div(plan.walk.results.size, kBlockThreads)},
           stream, plan);
    if (rest == 0) return;
    last = {rest, sizeof(typename Op::Term), 1};
    part.source_offset += taken * last.source;
    part.target_offset += taken;
  }
  ReducePlan<Op> plan{op, walk_of(part, source), states};
  plan.walk.members = shares ? kWarpSize : 1;
  launch(reduce_kernel<Op, 1>,
         {ceil_div(plan.walk.results.size, kBlockThreads / plan.walk.members)}, stream, plan);
}

template <typename Visit>
void with_sum(DType type, Visit visit) {
  // clang-format off
  switch (type) {
    case DType::kUint8: return visit(Sum<std::uint8_t>{});
    case DType::kInt8: return visit(Sum<std::int8_t>{});
    case DType::kUint16: return visit(Sum<std::uint16_t>{});
    case DType::kInt16: return visit(Sum<std::int16_t>{});
    case DType::kUint32: return visit(Sum<std::uint32_t>{});
    case DType::kInt32: return visit(Sum<std::int32_t>{});
    case DType::kUint64: return visit(Sum<std::uint64_t>{});
    case DType::kInt64: return visit(Sum<std::int64_t>{});
    case DType::kFloat16: return visit(Sum<__half>{});
    case DType::kFloat32: return visit(Sum<float>{});
    case DType::kFloat64: return visit(Sum<double>{});
  }
  // clang-format on
}

}  // namespace

void launch_reduction(const Reduction& reduction, const std::byte* source, std::byte* states,
                      cudaStream_t stream) {
  const ReduceMode mode = reduction.mode;
  if (!reduces_on_device(mode)) throw Error(ErrorCode::kInternal, "this reduction runs on the CPU");
  const DType type = reduction.terms.source_type;
  const bool order_free = is_order_free(mode, type, index_count(reduction.terms.bins));
  const auto run = [&](const auto& op) {
    for_each_part(reduction.terms, [&](const Transform& part) {
      launch_part(op, part, order_free, source, states, stream);
    });
  };
  if (!is_extreme(mode)) return with_sum(type, run);
  with_ranking(type, mode == ReduceMode::kMin,
               [&](auto order) { run(Extreme<decltype(order)>{order}); });
}

}  // namespace restride::gpu
