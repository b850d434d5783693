#include "array/npy_header.h"

#include <fmt/format.h>

#include "base/box.h"
#include "base/dtype.h"

namespace restride {

std::string npy_header(const ArrayInfo& array) {
  const std::int64_t size = size_of(array.dtype);
  return npy_header(fmt::format("{}{}{}", size == 1 ? '|' : '<', kind_of(array.dtype), size),
                    array.shape, array.layout);
}

std::string npy_header(std::string_view descr, std::span<const std::int64_t> shape, Layout layout) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr std::int64_t kPrefixBytes = kMagic.size() + 2;
  const std::string fields =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}", descr,
                  layout == Layout::kColumnMajor ? "True" : "False", fmt::join(shape, ", "),
                  shape.size() == 1 ? "," : "");
  const std::int64_t length = round_up(kPrefixBytes + std::ssize(fields) + 1, 64) - kPrefixBytes;
  return fmt::format("{}{}{}{:<{}}\n", kMagic, static_cast<char>(length & 0xff),
                     static_cast<char>(length >> 8), fields, length - 1);
}

}  // namespace restride
