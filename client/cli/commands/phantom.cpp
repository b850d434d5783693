#include "client/cli/commands/phantom.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace restride::cli {
namespace {

constexpr double kOpenBeamCounts = 3600;
constexpr float kCameraOffset = 100;
constexpr int kBeadCount = 14;
/// As a share of the frame's width.
constexpr double kRodRadius = 0.42;

/// From -1 to 1 across `count` pixels.
double centred(std::int64_t index, std::int64_t count) {
  return static_cast<double>(2 * index + 1 - count) / static_cast<double>(count);
}

/// The path through a unit ball, given the squared distance from its centre.
double chord(double squared) { return std::sqrt(std::max(0.0, 1 - squared)); }

/// Steele, Lea and Flood's SplitMix64.
std::uint64_t next_bits(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

Phantom::Phantom(const SampleOptions& options) : options_(options) {
  for (std::int64_t row = 0; row < options.height; ++row) {
    const double y = centred(row, options.height);
    beam_by_row_.push_back(static_cast<float>(std::sqrt(kOpenBeamCounts * (1 - 0.2 * y * y))));
  }
  for (std::int64_t column = 0; column < options.width; ++column) {
    const double x = centred(column, options.width) / (2 * kRodRadius);
    beam_by_column_.push_back(static_cast<float>(std::exp(-0.25 * chord(x * x))));
  }
  const auto shorter_side = static_cast<double>(std::min(options.height, options.width));
  for (int index = 0; index < kBeadCount; ++index) {
    Bead& bead = beads_.emplace_back();
    bead.side = std::llround(shorter_side * (0.06 + 0.03 * (index * 3 % 5)));
    bead.distance = static_cast<double>(options.width) * (0.12 + 0.03 * (index * 5 % 7));
    bead.angle = 2.4 * index;
    bead.top = options.height * (index + 2) / (kBeadCount + 3) - bead.side / 2;
    for (std::int64_t pixel = 0; pixel < bead.side * bead.side; ++pixel) {
      const double y = centred(pixel / bead.side, bead.side);
      const double x = centred(pixel % bead.side, bead.side);
      const double density = 0.25 + 0.15 * (index % 3);
      bead.shadow.push_back(static_cast<float>(std::exp(-density * chord(x * x + y * y))));
    }
  }
  std::mt19937 generator;
  std::normal_distribution<float> normal;
  for (float& value : normal_) value = normal(generator);
}

void Phantom::draw(std::int64_t frame, std::span<std::uint16_t> pixels) const {
  const std::int64_t width = options_.width;
  const double turn =
      std::numbers::pi * static_cast<double>(frame) / static_cast<double>(options_.frames);
  auto state = static_cast<std::uint64_t>(options_.seed);
  state = next_bits(state) ^ static_cast<std::uint64_t>(frame);
  state = next_bits(state);
  std::vector<float> roots;
  for (std::int64_t row = 0; row < options_.height; ++row) {
    roots = beam_by_column_;
    for (const Bead& bead : beads_) {
      if (row < bead.top || row >= bead.top + bead.side) continue;
      const std::int64_t left =
          (width - bead.side) / 2 + std::llround(bead.distance * std::cos(bead.angle + turn));
      const std::int64_t end = std::min(left + bead.side, width);
      for (std::int64_t column = std::max<std::int64_t>(left, 0); column < end; ++column) {
        roots[column] *= bead.shadow[(row - bead.top) * bead.side + column - left];
      }
    }
    const float beam = beam_by_row_[row];
    std::uint64_t bits = 0;
    for (std::int64_t column = 0; column < width; ++column) {
      bits = column % 4 == 0 ? next_bits(state) : bits >> 16;
      const float root = beam * roots[column];
      pixels[row * width + column] = static_cast<std::uint16_t>(
          kCameraOffset + root * (root + normal_[bits % normal_.size()]));
    }
  }
}

}  // namespace restride::cli
