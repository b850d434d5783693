#pragma once

#include <stdexcept>
#include <string>

namespace restride {

/// Why a job failed. Later releases may add codes.
enum class ErrorCode {
  kInvalidRequest,    ///< The options are malformed or do not fit the stack.
  kAmbiguousInput,    ///< The input needs a choice: several series, a gap, a stray file.
  kNotFound,          ///< A file or folder is missing.
  kBadData,           ///< A file is empty, cut off, damaged or of another format.
  kUnsupported,       ///< A valid file uses something that restride does not read.
  kInputChanged,      ///< A file changed between opening and reading.
  kAlreadyExists,     ///< The output exists.
  kPermissionDenied,  ///< A path is unreadable or outside the daemon's roots.
  kUnauthenticated,   ///< The daemon refused the credentials.
  kLimitExceeded,     ///< The job needs more than a budget or limit allows.
  kNoGpu,             ///< CUDA was asked for and cannot be used.
  kUnavailable,       ///< The daemon cannot be reached or is shutting down.
  kCancelled,
  kDeadlineExceeded,
  kIo,           ///< The operating system refused a read or write.
  kDeviceFault,  ///< The CUDA context is lost until the process restarts.
  kInternal,
};

/// The one exception type. Its message is a single line that names the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace restride
