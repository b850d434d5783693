#pragma once

#include <cstdint>
#include <string_view>

namespace restride {

/// An element type. Elements are always little-endian.
enum class DType : std::uint8_t {
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kUint32,
  kInt32,
  kUint64,
  kInt64,
  kFloat16,
  kFloat32,
  kFloat64,
};

/// Bytes per element.
std::int64_t size_of(DType type);

/// NumPy's name, such as "uint16".
std::string_view name_of(DType type);

/// The type with this NumPy name. Throws Error for any other name.
DType parse_dtype(std::string_view name);

}  // namespace restride
