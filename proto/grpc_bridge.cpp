#include "proto/grpc_bridge.h"

#include <grpc/grpc.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "proto/wire_text.h"

namespace restride {
namespace {

struct CodeMapping {
  ErrorCode code;
  v1::ErrorCode wire;
  grpc::StatusCode status;
};

// For a bare status, the first row that has it gives the code.
constexpr std::array<CodeMapping, 17> kCodes{{
    {ErrorCode::kInternal, v1::ERROR_CODE_INTERNAL, grpc::INTERNAL},
    {ErrorCode::kInvalidRequest, v1::ERROR_CODE_INVALID_REQUEST, grpc::INVALID_ARGUMENT},
    {ErrorCode::kAmbiguousInput, v1::ERROR_CODE_AMBIGUOUS_INPUT, grpc::FAILED_PRECONDITION},
    {ErrorCode::kNotFound, v1::ERROR_CODE_NOT_FOUND, grpc::NOT_FOUND},
    {ErrorCode::kBadData, v1::ERROR_CODE_BAD_DATA, grpc::DATA_LOSS},
    {ErrorCode::kUnsupported, v1::ERROR_CODE_UNSUPPORTED, grpc::UNIMPLEMENTED},
    {ErrorCode::kInputChanged, v1::ERROR_CODE_INPUT_CHANGED, grpc::ABORTED},
    {ErrorCode::kAlreadyExists, v1::ERROR_CODE_ALREADY_EXISTS, grpc::ALREADY_EXISTS},
    {ErrorCode::kPermissionDenied, v1::ERROR_CODE_PERMISSION_DENIED, grpc::PERMISSION_DENIED},
    {ErrorCode::kUnauthenticated, v1::ERROR_CODE_UNAUTHENTICATED, grpc::UNAUTHENTICATED},
    {ErrorCode::kLimitExceeded, v1::ERROR_CODE_LIMIT_EXCEEDED, grpc::RESOURCE_EXHAUSTED},
    {ErrorCode::kNoGpu, v1::ERROR_CODE_NO_GPU, grpc::FAILED_PRECONDITION},
    {ErrorCode::kUnavailable, v1::ERROR_CODE_UNAVAILABLE, grpc::UNAVAILABLE},
    {ErrorCode::kCancelled, v1::ERROR_CODE_CANCELLED, grpc::CANCELLED},
    {ErrorCode::kDeadlineExceeded, v1::ERROR_CODE_DEADLINE_EXCEEDED, grpc::DEADLINE_EXCEEDED},
    {ErrorCode::kIo, v1::ERROR_CODE_IO, grpc::INTERNAL},
    {ErrorCode::kDeviceFault, v1::ERROR_CODE_DEVICE_FAULT, grpc::UNAVAILABLE},
}};

template <typename Value>
const CodeMapping& find_mapping(Value CodeMapping::*column, Value value) {
  const auto found = std::ranges::find(kCodes, value, column);
  return found == kCodes.end() ? kCodes.front() : *found;
}

}  // namespace

grpc::ByteBuffer to_buffer(OutgoingFrame frame) {
  using Owner = std::shared_ptr<const void>;
  std::array<grpc::Slice, 2> slices{grpc::Slice(frame.head)};
  if (frame.payload.empty()) return {slices.data(), 1};
  if (frame.owner) {
    slices[1] = grpc::Slice(
        const_cast<std::byte*>(frame.payload.data()), frame.payload.size(),
        [](void* owner) { delete static_cast<Owner*>(owner); }, new Owner(std::move(frame.owner)));
  } else {
    slices[1] = grpc::Slice(frame.payload.data(), frame.payload.size());
  }
  return {slices.data(), slices.size()};
}

IncomingFrame from_buffer(const grpc::ByteBuffer& buffer) {
  const auto slices = std::make_shared<std::vector<grpc::Slice>>();
  if (!buffer.Dump(slices.get()).ok()) {
    throw Error(ErrorCode::kInvalidRequest, "a message cannot be decompressed");
  }
  IncomingFrame frame{.owner = slices};
  for (const grpc::Slice& slice : *slices) {
    frame.pieces.push_back(std::as_bytes(std::span(slice.begin(), slice.size())));
  }
  return frame;
}

grpc::Status to_status(const Error& error) {
  return {find_mapping(&CodeMapping::code, error.code()).status, to_wire_line(error.what())};
}

const std::string& wire_name_of(ErrorCode code) {
  return v1::ErrorCode_Name(find_mapping(&CodeMapping::code, code).wire);
}

Error to_error(const grpc::Status& status, const std::string& code_name) {
  v1::ErrorCode wire{};
  const CodeMapping& mapping = v1::ErrorCode_Parse(code_name, &wire)
                                   ? find_mapping(&CodeMapping::wire, wire)
                                   : find_mapping(&CodeMapping::status, status.error_code());
  return {mapping.code, from_wire_text(status.error_message())};
}

void keep_grpc_started() {
  static std::once_flag once;
  std::call_once(once, grpc_init);
}

std::span<const std::pair<const char*, int>> transport_tuning() {
  static constexpr std::pair<const char*, int> kArguments[] = {
      // A whole chunk per HTTP/2 frame.
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
      // Notice a peer that vanished without closing its connection.
      {GRPC_ARG_KEEPALIVE_TIME_MS, 60'000},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 600'000},
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
  };
  return kArguments;
}

}  // namespace restride
