#pragma once

// Names that the daemon and the client must agree on.

#include <filesystem>
#include <string>
#include <string_view>

namespace restride {

inline constexpr const char* kServiceName = "restride.v1.Restride";
inline constexpr const char* kGetServerInfo = "/restride.v1.Restride/GetServerInfo";
inline constexpr const char* kListFolder = "/restride.v1.Restride/ListFolder";
inline constexpr const char* kInspectStack = "/restride.v1.Restride/InspectStack";
inline constexpr const char* kReadStack = "/restride.v1.Restride/ReadStack";
inline constexpr const char* kConvertStack = "/restride.v1.Restride/ConvertStack";

/// The path in "unix:PATH" or "unix://PATH"; empty for any other address.
inline std::string unix_socket_path(std::string_view address) {
  for (const std::string_view prefix : {"unix://", "unix:"}) {
    if (address.starts_with(prefix)) return std::string(address.substr(prefix.size()));
  }
  return {};
}

/// What all spellings of one uploaded path have in common.
inline std::string part_key(const std::string& path) {
  std::string key = std::filesystem::path(path).lexically_normal().string();
  if (key.size() > 1 && key.back() == '/') key.pop_back();
  return key;
}

}  // namespace restride
