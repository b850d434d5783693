#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "array/source.h"
#include "base/box.h"
#include "restride/info.h"
#include "restride/request.h"

namespace restride {

/// One axis of a stack: where it is stored, and what the request takes from it.
struct ViewAxis {
  char name = 0;
  /// Its name before `--rename`, if that changed it.
  char renamed_from = 0;
  /// The axis of a dark or flat that goes with it, if that has another name.
  char matched_as = 0;
  /// Not in the result. Its extent is 1.
  bool dropped = false;
  /// The stack lacks it, and the request named it.
  bool added = false;
  /// How a reduce stage combines each bin. Without it, the map stage sums them.
  std::optional<Projection::Mode> reduced;
  /// From 1, in the order in which axes are projected. A projected axis is one bin.
  std::uint8_t turn = 0;
  AxisPlace place{0, 0};
  std::int64_t size = 1;
  /// The stack's indices `start + k * step` for k below `count`, a multiple of `bin`.
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 1;
  std::int64_t bin = 1;
  /// Along a projected axis, the size of the bins that are made first.
  std::int64_t bin_before = 1;
  /// What is stored are the stack's indices `held_start + k * held_step`: in scratch, not all.
  std::int64_t held_start = 0;
  std::int64_t held_step = 1;

  char stored_name() const { return renamed_from != 0 ? renamed_from : name; }
  char reference_name() const { return matched_as != 0 ? matched_as : name; }
  bool is_in_frame() const { return stored_name() == 'Y' || stored_name() == 'X'; }
  std::int64_t extent() const { return count / bin; }
  std::int64_t last() const { return start + (count - 1) * step; }
  std::int64_t lowest() const { return std::min(start, last()); }
  /// Makes it a binned axis that is not projected.
  void set_bin(std::int64_t length, BinMode mode);
  /// Along its dimension.
  std::int64_t stored_start() const { return (start - held_start) / held_step * place.stride; }
  std::int64_t stored_step() const { return step / held_step * place.stride; }
};

/// How one dense array comes from one stored array. Cropping, flipping, binning and transposing
/// are all in its axes.
struct View {
  /// Null while the array exists only as a description.
  const Source* source = nullptr;
  const ArraySpec* spec;
  InlineVector<ViewAxis, kMaxAxes> axes;
  /// The result's axes in memory order, slowest first. Boxes of the result follow it.
  AxisList order;
  /// Removed from the stored frames as they are read, before anything is selected from them.
  std::optional<Outliers> outliers;

  /// All of the array, with no order yet.
  explicit View(const ArraySpec& of);
  explicit View(const Source& from);

  DType dtype() const { return spec->info.dtype; }
  /// How many leading axes number the frames.
  std::size_t leading_axes() const;
  const ViewAxis* find(char name) const;
  /// The position of the axis that `flag` names. An absent T, Z, C or I is added.
  std::size_t named(char name, std::string_view flag);
  /// Keeps result index `index` of an axis and drops the axis.
  void fix(std::size_t axis, std::int64_t index);

  /// In memory order.
  Dims extents() const;
  std::string names() const;
  /// Positions in `axes`, sorted as they are stored, slowest first.
  AxisList stored_axes() const;
  /// The same for positions in `order`.
  AxisList stored_order() const;
  /// The bytes that it selects, before binning.
  std::int64_t selected_bytes() const;
  /// That of any axis that has one.
  std::optional<Projection::Mode> reduction() const;

  /// The view whose result is one box of this one's.
  View narrowed(const Box& box) const;
  /// The view that only selects, keeping every axis in stored order.
  View selection_only() const;
  /// The view of the same shape that takes one element where this takes a bin.
  View first_of_each_bin() const;

  /// "the stack is IYX (5 x 23 x 37)".
  std::string describe_stack() const;
  /// The result as an array, with no metadata. `layout` is the one that it was arranged for.
  ArrayInfo array(DType result_type, Layout layout, std::int64_t row_align) const;
};

/// Whether a request may name this axis although the stack lacks it.
bool is_optional_axis(char name);

/// Whether `left` is stored more slowly than `right`.
inline bool stored_before(const ViewAxis& left, const ViewAxis& right) {
  return left.place.dimension != right.place.dimension
             ? left.place.dimension < right.place.dimension
             : left.place.stride > right.place.stride;
}

}  // namespace restride
