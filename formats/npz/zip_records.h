#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace restride {

/// An uncompressed member of a ZIP archive. Sizes and offsets are always stored as ZIP64, so a
/// header's length depends only on the name, and members can be filled in place in any order.
struct ZipMember {
  std::string name;
  /// Of its local header.
  std::int64_t offset = 0;
  std::int64_t size = 0;
  std::uint32_t crc = 0;
};

/// What precedes the member's bytes.
std::string zip_local_header(const ZipMember& member);

/// The central directory and the end records, to be written at `offset`.
std::string zip_directory(std::span<const ZipMember> members, std::int64_t offset);

}  // namespace restride
