#include "base/fail.h"

#include <cerrno>
#include <system_error>

namespace restride {

void fail_errno(std::string_view action, std::string_view path) {
  const int number = errno;
  ErrorCode code = ErrorCode::kIo;
  if (number == ENOENT || number == ENOTDIR) code = ErrorCode::kNotFound;
  if (number == EACCES || number == EPERM) code = ErrorCode::kPermissionDenied;
  if (number == EEXIST) code = ErrorCode::kAlreadyExists;
  fail(code, "cannot {} {}: {}", action, path, std::generic_category().message(number));
}

}  // namespace restride
