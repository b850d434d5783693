#pragma once

// Views over memory that someone else owns, for host and device code. Needs no CUDA header.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "restride/request.h"

#ifdef __CUDACC__
#define RESTRIDE_HOST_DEVICE __host__ __device__
#else
#define RESTRIDE_HOST_DEVICE
#endif

namespace restride {

/// An array of `Rank` axes with run-time extents and signed byte strides. Pass it by value, to
/// kernels too. Indices are not checked.
template <typename T, std::size_t Rank>
class View {
  static_assert(Rank > 0, "a view has at least one axis");

 public:
  using Indices = std::int64_t[Rank];

  View() = default;

  RESTRIDE_HOST_DEVICE View(T* data, const Indices& extents, const Indices& byte_strides)
      : data_(data) {
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      extents_[axis] = extents[axis];
      strides_[axis] = byte_strides[axis];
    }
  }

  /// A read-only view of a writable one.
  template <typename Writable, typename = std::enable_if_t<std::is_same_v<const Writable, T>>>
  RESTRIDE_HOST_DEVICE View(const View<Writable, Rank>& other)
      : View(other.data(), other.extents(), other.strides()) {}

  /// The element whose indices are all 0.
  RESTRIDE_HOST_DEVICE T* data() const { return data_; }
  RESTRIDE_HOST_DEVICE std::int64_t extent(std::size_t axis) const { return extents_[axis]; }
  /// In bytes.
  RESTRIDE_HOST_DEVICE std::int64_t stride(std::size_t axis) const { return strides_[axis]; }
  RESTRIDE_HOST_DEVICE const Indices& extents() const { return extents_; }
  RESTRIDE_HOST_DEVICE const Indices& strides() const { return strides_; }

  /// The number of elements.
  RESTRIDE_HOST_DEVICE std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::int64_t length : extents_) count *= length;
    return count;
  }

  template <typename... Index>
  RESTRIDE_HOST_DEVICE T& operator()(Index... index) const {
    static_assert(sizeof...(Index) == Rank, "give one index for each axis");
    std::size_t axis = 0;
    std::int64_t offset = 0;
    ((offset += static_cast<std::int64_t>(index) * strides_[axis++]), ...);
    return *at_byte(offset);
  }

  /// The view with its first axis fixed: one frame of a stack, or one row of a frame.
  RESTRIDE_HOST_DEVICE auto operator[](std::int64_t index) const {
    static_assert(Rank > 1, "use v(i) for an element");
    std::int64_t lengths[Rank - 1];
    std::int64_t steps[Rank - 1];
    for (std::size_t axis = 1; axis < Rank; ++axis) {
      lengths[axis - 1] = extents_[axis];
      steps[axis - 1] = strides_[axis];
    }
    return View<T, Rank - 1>(at_byte(index * strides_[0]), lengths, steps);
  }

  /// The same elements with axis k taken from axis `order[k]`, as NumPy's `transpose` has it.
  RESTRIDE_HOST_DEVICE View permuted(const int (&order)[Rank]) const {
    View result = *this;
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      result.extents_[axis] = extents_[order[axis]];
      result.strides_[axis] = strides_[order[axis]];
    }
    return result;
  }

 private:
  RESTRIDE_HOST_DEVICE T* at_byte(std::int64_t offset) const {
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    return reinterpret_cast<T*>(reinterpret_cast<Byte*>(data_) + offset);
  }

  T* data_ = nullptr;
  Indices extents_ = {};
  Indices strides_ = {};
};

/// A view whose runs along the fastest axis lie `pitch` bytes apart, as from cudaMallocPitch. The
/// fastest axis is the last when row-major and the first when column-major.
template <typename T, std::size_t Rank>
RESTRIDE_HOST_DEVICE View<T, Rank> pitched_view(T* data, const std::int64_t (&extents)[Rank],
                                                std::int64_t pitch,
                                                Layout layout = Layout::kRowMajor) {
  std::int64_t strides[Rank];
  std::int64_t stride = sizeof(T);
  for (std::size_t step = 0; step < Rank; ++step) {
    const std::size_t axis = layout == Layout::kRowMajor ? Rank - 1 - step : step;
    strides[axis] = stride;
    stride = step == 0 ? pitch : stride * extents[axis];
  }
  return {data, extents, strides};
}

/// A view with no padding.
template <typename T, std::size_t Rank>
RESTRIDE_HOST_DEVICE View<T, Rank> flat_view(T* data, const std::int64_t (&extents)[Rank],
                                             Layout layout = Layout::kRowMajor) {
  const std::int64_t run = extents[layout == Layout::kRowMajor ? Rank - 1 : 0];
  return pitched_view(data, extents, run * static_cast<std::int64_t>(sizeof(T)), layout);
}

/// Items of different sizes in one block: the `values` and `offsets` of a ragged result.
template <typename T>
class RaggedView {
 public:
  RaggedView() = default;

  /// `offsets` has `count + 1` entries, in elements.
  RESTRIDE_HOST_DEVICE RaggedView(T* values, const std::int64_t* offsets, std::int64_t count)
      : values_(values), offsets_(offsets), count_(count) {}

  /// The number of items.
  RESTRIDE_HOST_DEVICE std::int64_t size() const { return count_; }

  /// An item as one row.
  RESTRIDE_HOST_DEVICE View<T, 1> operator[](std::int64_t index) const {
    return flat_view(values_ + offsets_[index], {offsets_[index + 1] - offsets_[index]});
  }

  /// An item with its own shape, given the result's `shapes`, which has `Rank` entries for each.
  template <std::size_t Rank>
  RESTRIDE_HOST_DEVICE View<T, Rank> item(std::int64_t index, const std::int64_t* shapes,
                                          Layout layout = Layout::kRowMajor) const {
    std::int64_t extents[Rank];
    for (std::size_t axis = 0; axis < Rank; ++axis) extents[axis] = shapes[index * Rank + axis];
    return flat_view(values_ + offsets_[index], extents, layout);
  }

 private:
  T* values_ = nullptr;
  const std::int64_t* offsets_ = nullptr;
  std::int64_t count_ = 0;
};

}  // namespace restride
