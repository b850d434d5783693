#pragma once

#include <cstdint>
#include <string>

#include "array/sink.h"

namespace restride {

/// A result as slices: one for each index of some axes, with the other axes.
class Slicing {
 public:
  /// Throws kInvalidRequest if the result cannot be cut along these axes.
  Slicing(const ResultInfo& result, const std::string& axes);

  /// Along the named axes, as are all indices here.
  const Dims& extents() const { return extents_; }
  ResultInfo slice(const Dims& indices) const;
  ResultInfo first_slice() const { return slice(Dims(extents_.size(), 0)); }

  /// What the whole asks for, where each slice asks for `own`.
  SinkNeeds needs(const SinkNeeds& own, std::int64_t memory_bytes) const;
  /// Those of one slice, from the windows that `needs` asked for.
  std::span<const DisplayWindow> windows(std::span<const DisplayWindow> all,
                                         const Dims& indices) const;

  /// The indices of the slices that a block is part of.
  Box slices_in(const Block& block) const { return named(block.box); }
  /// Gives a slice its part of a block, and returns how many elements that was.
  std::int64_t forward(const Block& block, const Dims& indices, const SinkNeeds& own,
                       Sink& sink) const;

 private:
  Box named(const Box& box) const;
  /// A slice's values, from those for all storage axes.
  Dims narrowed(const Dims& all) const;
  /// The reverse, with `value` for the named axes.
  Dims widened(const Dims& own, std::int64_t value) const;
  Dims unit_for_dense(const SinkNeeds& own, std::int64_t memory_bytes) const;
  void forward_dense(const Block& block, const Box& part, const SinkNeeds& own, Sink& sink) const;

  std::string axes_;
  /// Of the named axes that the result has, in `axes_`.
  AxisList fields_;
  /// Of those and of the others, among the storage axes.
  AxisList named_;
  AxisList kept_;
  Dims extents_;
  /// With every channel.
  ResultInfo slice_;
};

}  // namespace restride
