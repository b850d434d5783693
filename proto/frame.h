#pragma once

// Messages whose pixels are never copied into or out of a protobuf object. The bytes on the wire
// are those that generated code would write.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "restride/v1/restride.pb.h"

namespace restride {

/// The payload of one chunk.
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

/// Bytes that lie in several places, in order.
using Pieces = std::vector<std::span<const std::byte>>;

std::int64_t total_size(const Pieces& pieces);
/// As in zlib.
std::uint32_t crc32_of(std::span<const std::byte> bytes, std::uint32_t so_far = 0);
std::uint32_t crc32_of(const Pieces& pieces);

/// A serialised message: `head`, then `payload`.
struct OutgoingFrame {
  std::string head;
  std::span<const std::byte> payload;
  /// Keeps the payload valid until it is sent. Without it, the payload is copied.
  std::shared_ptr<const void> owner;
};

/// A message as it arrived.
struct IncomingFrame {
  Pieces pieces;
  std::shared_ptr<const void> owner;
};

OutgoingFrame frame_of(const google::protobuf::MessageLite& message);
/// A response that holds one chunk, with its checksum.
OutgoingFrame chunk_frame(std::size_t array, std::int64_t offset, std::span<const std::byte> bytes,
                          std::shared_ptr<const void> owner);
/// An upload message that holds only data, with its checksum.
OutgoingFrame upload_frame(std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

/// These throw kInvalidRequest for a malformed message.
void parse_frame(const IncomingFrame& frame, google::protobuf::MessageLite& message);
/// They return the message's `data`, which lies in `frame` or in `message`.
Pieces parse_upload_frame(const IncomingFrame& frame, v1::ConvertStackRequest& message);
/// Also for a ConvertStackResponse, whose fields are the same.
Pieces parse_response_frame(const IncomingFrame& frame, v1::ReadStackResponse& message);

}  // namespace restride
