#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "array/source.h"
#include "base/box.h"
#include "restride/info.h"
#include "restride/request.h"

namespace restride {

/// One axis of a stack: where it is stored, and what the request takes from it.
struct PlanAxis {
  enum class Role : std::uint8_t { kPlane, kRow, kColumn };

  char name = 0;
  Role role = Role::kPlane;
  /// Not in the result. Its extent is 1.
  bool dropped = false;
  /// The stack lacks it, and the request named it.
  bool added = false;
  /// Planes, rows or columns from one stored index to the next.
  std::int64_t stride = 0;
  std::int64_t size = 1;
  /// The stored indices `start + k * step` for k below `count`, a multiple of `bin`.
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 1;
  std::int64_t bin = 1;

  std::int64_t extent() const { return count / bin; }
};

/// Indices into `Plan::axes`.
using AxisList = InlineVector<std::size_t, kMaxAxes>;

/// How one dense array comes from one series. The steps below build it in the order in which
/// operations apply; each throws kInvalidRequest showing the stack's axes and shape.
struct Plan {
  /// Null while the series exists only as a description.
  const Source* source = nullptr;
  const SeriesInfo* series = nullptr;
  Storage storage;
  InlineVector<PlanAxis, kMaxAxes> axes;
  /// The result's axes in memory order, slowest first. Boxes of the result follow it.
  AxisList order;

  Plan(const SeriesInfo& info, const Storage& stored);
  explicit Plan(const Source& from);

  /// Needs row-major storage unless the series is a single frame.
  void regroup(const std::vector<AxisSize>& sizes);
  void select(const Selection& selection);
  /// Appends a warning for each remainder, unless `warnings` already has it.
  void bin(const std::vector<AxisSize>& sizes, std::vector<std::string>* warnings);
  /// Sets `order`. With no `names`, the axes follow `fallback`.
  void arrange(std::string_view names, DefaultOrder fallback, Layout layout);

  /// Keeps result index `index` of an axis and drops the axis.
  void fix(std::size_t axis, std::int64_t index);

  /// How many leading axes number the frames.
  std::size_t leading_axes() const;
  const PlanAxis* find(char name) const;
  /// In memory order.
  Dims extents() const;
  std::string names() const;
  /// Positions in `order`, sorted as the source stores them, slowest first.
  AxisList stored_order() const;
  /// "the stack is IYX (5 x 23 x 37)".
  std::string describe_stack() const;

  /// The result as an array. `layout` is the one given to `arrange`.
  ArrayInfo array(DType dtype, Layout layout, std::int64_t row_align) const;

 private:
  std::size_t named(char name, std::string_view flag);
};

/// Whether the source stores `left` more slowly than `right`.
inline bool stored_before(const PlanAxis& left, const PlanAxis& right) {
  return left.role != right.role ? left.role < right.role : left.stride > right.stride;
}

/// Narrows `axis` as Python would. Returns false if nothing is left or the index is out of range.
bool apply_selection(const AxisSelection& selection, PlanAxis& axis);

}  // namespace restride
