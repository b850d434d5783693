#include "base/dtype.h"

#include <array>

#include "base/fail.h"

namespace restride {
namespace {

struct TypeFacts {
  DType type;
  std::string_view name;
  char kind;
  std::int64_t size;
};

constexpr std::array<TypeFacts, 11> kTypes{{
    {DType::kUint8, "uint8", 'u', 1},
    {DType::kInt8, "int8", 'i', 1},
    {DType::kUint16, "uint16", 'u', 2},
    {DType::kInt16, "int16", 'i', 2},
    {DType::kUint32, "uint32", 'u', 4},
    {DType::kInt32, "int32", 'i', 4},
    {DType::kUint64, "uint64", 'u', 8},
    {DType::kInt64, "int64", 'i', 8},
    {DType::kFloat16, "float16", 'f', 2},
    {DType::kFloat32, "float32", 'f', 4},
    {DType::kFloat64, "float64", 'f', 8},
}};

const TypeFacts& facts_of(DType type) { return kTypes.at(static_cast<std::size_t>(type)); }

}  // namespace

std::int64_t size_of(DType type) { return facts_of(type).size; }
std::string_view name_of(DType type) { return facts_of(type).name; }
char kind_of(DType type) { return facts_of(type).kind; }

DType parse_dtype(std::string_view name) {
  for (const TypeFacts& facts : kTypes) {
    if (facts.name == name) return facts.type;
  }
  fail(ErrorCode::kInvalidRequest,
       "unknown type '{}': the names are NumPy's, such as uint16, int32 and float32", name);
}

std::optional<DType> find_dtype(char kind, std::int64_t size) {
  for (const TypeFacts& facts : kTypes) {
    if (facts.kind == kind && facts.size == size) return facts.type;
  }
  return std::nullopt;
}

}  // namespace restride
