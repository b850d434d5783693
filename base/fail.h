#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

#include "restride/error.h"

namespace restride {

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> text, Args&&... args) {
  throw Error(code, fmt::format(text, std::forward<Args>(args)...));
}

/// Throws "cannot <action> <path>: <errno's text>", with the code that fits errno.
[[noreturn]] void fail_errno(std::string_view action, std::string_view path);

}  // namespace restride
