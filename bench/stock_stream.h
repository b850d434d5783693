#pragma once

// The peer of the wire suite: generated stubs with default settings, which send one prepared
// message over and over and look at nothing that they receive.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace restride::bench {

/// Serves on loopback until the process is killed.
void serve_stock_streams(std::span<const std::byte> payload);

/// Connects, and returns a function that receives this many messages.
std::function<void(int)> stock_receiver(const std::string& address);

}  // namespace restride::bench
