#pragma once

// What the daemon and the client share about gRPC itself.

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>

#include <span>
#include <string>
#include <utility>

#include "proto/frame.h"
#include "restride/error.h"

namespace restride {

/// The trailing metadata entry that names the ErrorCode.
inline constexpr const char* kErrorCodeKey = "restride-error";

grpc::ByteBuffer to_buffer(OutgoingFrame frame);
IncomingFrame from_buffer(const grpc::ByteBuffer& buffer);

grpc::Status to_status(const Error& error);
/// The name of the wire's ErrorCode, such as "ERROR_CODE_BAD_DATA".
const std::string& wire_name_of(ErrorCode code);
/// `code_name` is empty when the status came from gRPC or a proxy.
Error to_error(const grpc::Status& status, const std::string& code_name);

/// Keeps gRPC started until the process ends. Stopping it waits up to 10 s for a thread of its own
/// once any write has had to wait.
void keep_grpc_started();

/// Channel arguments for bulk transfers, on either side.
std::span<const std::pair<const char*, int>> transport_tuning();

}  // namespace restride
