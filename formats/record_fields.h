#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace restride {

/// A little-endian integer of up to 8 bytes in a file's header.
struct RecordField {
  int bytes;
  std::int64_t value;
};

inline std::string record_fields(std::initializer_list<RecordField> fields) {
  std::string record;
  for (const auto [bytes, value] : fields) {
    for (int byte = 0; byte < bytes; ++byte) record += static_cast<char>(value >> (8 * byte));
  }
  return record;
}

}  // namespace restride
