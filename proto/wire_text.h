#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace restride {

/// Any bytes as valid UTF-8, by the escape that restride.proto describes.
std::string to_wire_text(std::string_view bytes);
std::string from_wire_text(std::string_view text);

/// `to_wire_text`, with the middle cut out of anything over 2,000 bytes. That fits gRPC's 8 KiB of
/// metadata even when every byte is percent-encoded.
std::string to_wire_line(std::string_view bytes);

}  // namespace restride
