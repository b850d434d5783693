#include "kernels/transform.h"

#include <algorithm>

namespace restride {

Transform simplified(const Transform& transform) {
  Transform result = transform;
  Loops loops;
  for (Loop loop : transform.loops) {
    if (loop.extent == 1) continue;
    if (loop.target < 0) {
      result.source_offset += (loop.extent - 1) * loop.source;
      result.target_offset += (loop.extent - 1) * loop.target;
      result.reference_offset += (loop.extent - 1) * loop.reference;
      loop = {loop.extent, -loop.source, -loop.target, -loop.reference};
    }
    loops.push_back(loop);
    // Insertion keeps the loops sorted; there are only a few.
    for (std::size_t at = loops.size() - 1; at > 0 && loops[at - 1].target < loop.target; --at) {
      std::swap(loops[at - 1], loops[at]);
    }
  }

  result.loops = {};
  for (const Loop& inner : loops) {
    Loop* outer = result.loops.empty() ? nullptr : &result.loops.back();
    if (outer != nullptr && outer->source == inner.extent * inner.source &&
        outer->target == inner.extent * inner.target &&
        outer->reference == inner.extent * inner.reference) {
      *outer = {outer->extent * inner.extent, inner.source, inner.target, inner.reference};
    } else {
      result.loops.push_back(inner);
    }
  }

  result.bins = {};
  for (const Loop& bin : transform.bins) {
    if (bin.extent != 1) result.bins.push_back(bin);
  }
  return result;
}

}  // namespace restride
