// Compiles the kernels once per instruction set, and picks among them at run time.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/dispatch.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/move_kernels-inl.h"
#include "kernels/cpu/value_kernels-inl.h"

#if HWY_ONCE
namespace restride::cpu {

HWY_EXPORT(find_move_kernels);
HWY_EXPORT(stream_whole_lines);

void stream_rows(const TileRows& tile, std::byte* target, std::span<const std::int64_t> rows) {
  HWY_DYNAMIC_DISPATCH(stream_whole_lines)(tile, target, rows);
}

const MoveKernels* move_kernels(std::int64_t element_size) {
  return HWY_DYNAMIC_DISPATCH(find_move_kernels)(element_size);
}

HWY_EXPORT(find_float_kernels);
HWY_EXPORT(find_double_kernels);

template <>
const ValueKernels<float>& value_kernels<float>() {
  return *HWY_DYNAMIC_DISPATCH(find_float_kernels)();
}

template <>
const ValueKernels<double>& value_kernels<double>() {
  return *HWY_DYNAMIC_DISPATCH(find_double_kernels)();
}

}  // namespace restride::cpu
#endif
