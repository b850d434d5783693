#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "restride/error.h"
#include "restride/view.h"

/// What `cudaStream_t` points to.
struct CUstream_st;

namespace restride {

/// One side of a copy whose rank is known only at run time. Strides are signed bytes.
template <typename Void>
struct Strided {
  Void* data = nullptr;
  std::span<const std::int64_t> extents;
  std::span<const std::int64_t> strides;
};

/// Queues a copy of every element of `source` to the same index of `target`, on a stream of the
/// current device. It neither waits nor allocates, so a CUDA graph can capture it.
///
/// Both lie in memory that the device can reach and share no element. Elements have 1, 2, 4 or 8
/// bytes and are aligned to that. Throws Error: kInvalidRequest for views that do not match or a
/// target that repeats an element, and kNoGpu when there is no GPU.
void copy(const Strided<const void>& source, const Strided<void>& target, std::int64_t element_size,
          CUstream_st* stream);

template <typename Source, typename T, std::size_t Rank>
void copy(const View<Source, Rank>& source, const View<T, Rank>& target, CUstream_st* stream) {
  static_assert(std::is_same_v<std::remove_const_t<Source>, T>, "the element types must match");
  copy({source.data(), source.extents(), source.strides()},
       {target.data(), target.extents(), target.strides()}, sizeof(T), stream);
}

}  // namespace restride
