#include "proto/frame.h"

#include <google/protobuf/io/coded_stream.h>
#include <isa-l/crc.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/fail.h"

namespace restride {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

enum WireType : std::uint32_t { kVarint = 0, kLengthDelimited = 2, kFixed32 = 5 };

constexpr std::uint32_t tag_of(int field) { return (field << 3) | kLengthDelimited; }
constexpr std::uint32_t kChunkTag = tag_of(v1::ReadStackResponse::kChunkFieldNumber);
constexpr std::uint32_t kDataTag = tag_of(v1::Chunk::kDataFieldNumber);
static_assert(kChunkTag == tag_of(v1::ConvertStackResponse::kChunkFieldNumber));
static_assert(kDataTag == tag_of(v1::ConvertStackRequest::kDataFieldNumber));

std::string field_start(std::uint32_t tag, std::size_t length) {
  std::array<std::uint8_t, 16> bytes{};
  std::uint8_t* end = CodedOutputStream::WriteTagToArray(tag, bytes.data());
  end = CodedOutputStream::WriteVarint64ToArray(length, end);
  return {bytes.data(), end};
}

std::string first_bytes(const Pieces& pieces, std::size_t count) {
  std::string bytes;
  bytes.reserve(count);
  for (const auto piece : pieces) {
    bytes.append(reinterpret_cast<const char*>(piece.data()),
                 std::min(piece.size(), count - bytes.size()));
  }
  return bytes;
}

Pieces after(const Pieces& pieces, std::size_t count) {
  Pieces rest;
  for (const auto piece : pieces) {
    const std::size_t skipped = std::min(count, piece.size());
    count -= skipped;
    if (skipped < piece.size()) rest.push_back(piece.subspan(skipped));
  }
  return rest;
}

struct Split {
  std::string scalars;
  Pieces last_field;
};

/// Splits a message that is a few scalars and then the field `tag`, as messages with pixels are.
std::optional<Split> split_last_field(const Pieces& pieces, std::uint32_t tag) {
  constexpr std::size_t kMaxHeadBytes = 48;
  const std::string head = first_bytes(pieces, kMaxHeadBytes);
  CodedInputStream input(reinterpret_cast<const std::uint8_t*>(head.data()),
                         static_cast<int>(head.size()));
  while (true) {
    const int start = input.CurrentPosition();
    const std::uint32_t found = input.ReadTag();
    std::uint64_t value = 0;
    if (found == tag && input.ReadVarint64(&value) &&
        value == static_cast<std::uint64_t>(total_size(pieces) - input.CurrentPosition())) {
      return Split{head.substr(0, start), after(pieces, input.CurrentPosition())};
    }
    const bool skipped = ((found & 7) == kVarint && found != 0 && input.ReadVarint64(&value)) ||
                         ((found & 7) == kFixed32 && input.Skip(4));
    if (!skipped) return std::nullopt;
  }
}

void parse_bytes(const std::string& bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromString(bytes)) {
    fail(ErrorCode::kInvalidRequest, "a message is not a valid {}", message.GetTypeName());
  }
}

template <typename Message>
Pieces parse_with_data(const Pieces& pieces, Message& message) {
  if (auto split = split_last_field(pieces, kDataTag)) {
    parse_bytes(split->scalars, message);
    return std::move(split->last_field);
  }
  parse_frame({pieces}, message);
  return {std::as_bytes(std::span(message.data()))};
}

}  // namespace

std::int64_t total_size(const Pieces& pieces) {
  std::int64_t size = 0;
  for (const auto piece : pieces) size += std::ssize(piece);
  return size;
}

std::uint32_t crc32_of(std::span<const std::byte> bytes, std::uint32_t so_far) {
  return crc32_gzip_refl(so_far, reinterpret_cast<const unsigned char*>(bytes.data()),
                         bytes.size());
}

std::uint32_t crc32_of(const Pieces& pieces) {
  std::uint32_t crc = 0;
  for (const auto piece : pieces) crc = crc32_of(piece, crc);
  return crc;
}

OutgoingFrame frame_of(const google::protobuf::MessageLite& message) {
  return {message.SerializeAsString()};
}

OutgoingFrame chunk_frame(std::size_t array, std::int64_t offset, std::span<const std::byte> bytes,
                          std::shared_ptr<const void> owner) {
  v1::Chunk chunk;
  chunk.set_array(static_cast<int>(array));
  chunk.set_offset(offset);
  chunk.set_crc32(crc32_of(bytes));
  const std::string head = chunk.SerializeAsString() + field_start(kDataTag, bytes.size());
  return {field_start(kChunkTag, head.size() + bytes.size()) + head, bytes, std::move(owner)};
}

OutgoingFrame upload_frame(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  v1::ConvertStackRequest message;
  message.set_crc32(crc32_of(bytes));
  return {message.SerializeAsString() + field_start(kDataTag, bytes.size()), bytes,
          std::move(owner)};
}

void parse_frame(const IncomingFrame& frame, google::protobuf::MessageLite& message) {
  parse_bytes(first_bytes(frame.pieces, total_size(frame.pieces)), message);
}

Pieces parse_upload_frame(const IncomingFrame& frame, v1::ConvertStackRequest& message) {
  return parse_with_data(frame.pieces, message);
}

Pieces parse_response_frame(const IncomingFrame& frame, v1::ReadStackResponse& message) {
  if (const auto split = split_last_field(frame.pieces, kChunkTag)) {
    return parse_with_data(split->last_field, *message.mutable_chunk());
  }
  parse_frame(frame, message);
  return {std::as_bytes(std::span(message.chunk().data()))};
}

}  // namespace restride
