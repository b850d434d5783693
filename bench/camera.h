#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

namespace restride::bench {

/// Shot noise on a dark level of 100 and a signal that rises to 1,000 in the middle. Pixels within
/// `saturated_radius` of the middle are at the limit.
inline std::vector<std::byte> camera_frames(std::int64_t frames, std::int64_t side,
                                            double saturated_radius) {
  std::vector<std::uint16_t> pixels(frames * side * side, UINT16_MAX);
  std::mt19937 random(1);
  std::normal_distribution<float> noise;
  for (std::int64_t at = 0; at < std::ssize(pixels); ++at) {
    const double radius = std::hypot(at % side - side / 2, at / side % side - side / 2);
    if (radius < saturated_radius) continue;
    const double signal = 1000 - 0.6 * radius;
    pixels[at] = static_cast<std::uint16_t>(100 + signal + std::sqrt(signal) * noise(random));
  }
  const auto bytes = std::as_bytes(std::span(pixels));
  return {bytes.begin(), bytes.end()};
}

}  // namespace restride::bench
