#include "formats/npz/zip_records.h"

#include "formats/record_fields.h"

namespace restride {
namespace {

// The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
constexpr std::int64_t kZip64Version = 45;
constexpr std::int64_t kMadeOnUnix = 3 << 8;
constexpr std::int64_t kZip64ExtraId = 1;
constexpr std::int64_t kSeeZip64 = 0xffffffff;

/// The fields that the local and the central header share.
std::string member_fields(const ZipMember& member, std::int64_t extra_bytes) {
  constexpr std::int64_t kUtf8Name = 1 << 11;
  constexpr std::int64_t kStored = 0;
  // A fixed time stamp, so that the same arrays give the same file.
  constexpr std::int64_t kFirstOfJanuary1980 = 0x21 << 16;
  return record_fields({{2, kZip64Version},
                        {2, kUtf8Name},
                        {2, kStored},
                        {4, kFirstOfJanuary1980},
                        {4, member.crc},
                        {4, kSeeZip64},
                        {4, kSeeZip64},
                        {2, std::ssize(member.name)},
                        {2, extra_bytes}});
}

std::string central_header(const ZipMember& member) {
  constexpr std::int64_t kRegularFileMode = std::int64_t{0100644} << 16;
  const std::string extra = record_fields(
      {{2, kZip64ExtraId}, {2, 24}, {8, member.size}, {8, member.size}, {8, member.offset}});
  // No comment, disk 0, no internal attributes.
  return "PK\1\2" + record_fields({{2, kMadeOnUnix | kZip64Version}}) +
         member_fields(member, std::ssize(extra)) +
         record_fields({{6, 0}, {4, kRegularFileMode}, {4, kSeeZip64}}) + member.name + extra;
}

}  // namespace

std::string zip_local_header(const ZipMember& member) {
  const std::string extra =
      record_fields({{2, kZip64ExtraId}, {2, 16}, {8, member.size}, {8, member.size}});
  return "PK\3\4" + member_fields(member, std::ssize(extra)) + member.name + extra;
}

std::string zip_directory(std::span<const ZipMember> members, std::int64_t offset) {
  std::string headers;
  for (const ZipMember& member : members) headers += central_header(member);
  const std::int64_t count = std::ssize(members);
  const std::int64_t size = std::ssize(headers);
  const std::string zip64_end = "PK\6\6" + record_fields({{8, 44},
                                                          {2, kMadeOnUnix | kZip64Version},
                                                          {2, kZip64Version},
                                                          {8, 0},
                                                          {8, count},
                                                          {8, count},
                                                          {8, size},
                                                          {8, offset}});
  const std::string locator = "PK\6\7" + record_fields({{4, 0}, {8, offset + size}, {4, 1}});
  const std::string end =
      "PK\5\6" + record_fields({{4, 0}, {2, count}, {2, count}, {4, size}, {4, kSeeZip64}, {2, 0}});
  return headers + zip64_end + locator + end;
}

}  // namespace restride
