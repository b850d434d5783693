// Gives one text to every parser of flag values.

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>

#include "base/text.h"
#include "client/cli/arguments/option_syntax.h"
#include "plan/job.h"
#include "plan/ops/operations.h"
#include "restride/error.h"
#include "tests/fuzz/require.h"

namespace restride::cli {
namespace {

template <typename Check>
void unless_refused(Check check) {
  try {
    check();
  } catch (const Error& error) {
    require(error.code() == ErrorCode::kInvalidRequest, "bad syntax is an invalid request");
  }
}

/// The indices that Python's slicing takes from `size` elements.
std::vector<std::int64_t> python_indices(const AxisSelection& slice, std::int64_t size) {
  if (slice.index) {
    if (*slice.index < -size || *slice.index >= size) return {};
    return {(*slice.index + size) % size};
  }
  const bool up = slice.step > 0;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t absent) {
    if (!given) return absent;
    return std::clamp<std::int64_t>(*given < 0 ? *given + size : *given, up ? 0 : -1,
                                    up ? size : size - 1);
  };
  const std::int64_t stop = bound(slice.stop, up ? size : -1);
  std::vector<std::int64_t> indices;
  for (__int128_t at = bound(slice.start, up ? 0 : size - 1); up ? at < stop : at > stop;
       at += slice.step) {
    indices.push_back(static_cast<std::int64_t>(at));
  }
  return indices;
}

void check_slicing(const std::string& text) {
  for (const AxisSelection& slice : parse_selection(text)) {
    constexpr std::int64_t kSize = 11;
    ViewAxis axis{.size = kSize, .count = kSize};
    std::vector<std::int64_t> indices;
    if (apply_selection(slice, axis)) {
      for (std::int64_t k = 0; k < axis.count; ++k) indices.push_back(axis.start + k * axis.step);
    }
    require(indices == python_indices(slice, kSize), "a selection is Python's");
  }
}

void check_numbers(const std::string& text) {
  unless_refused([&] {
    const std::int64_t value = parse_integer(text);
    char* end = nullptr;
    errno = 0;
    require(
        value == std::strtoll(text.c_str(), &end, 10) && errno == 0 && end == &text[text.size()],
        "a whole number is read as C reads it");
  });
  unless_refused([&] {
    const double value = parse_number(text);
    const double expected = std::strtod(text.c_str(), nullptr);
    require(value == expected || (std::isnan(value) && std::isnan(expected)),
            "a number is read as C reads it");
  });
  unless_refused([&] {
    const std::int64_t bytes = parse_size(text);
    require(bytes >= 0 && !format_bytes(bytes).empty(), "a size is not negative");
    require(
        (bytes == 0) == (std::strtod(text.substr(0, text.find_first_not_of("-.0123456789")).c_str(),
                                     nullptr) == 0),
        "only zero gives no bytes");
  });
  unless_refused([&] {
    const Shard shard = parse_shard(text);
    require(shard.index >= 0 && shard.index < shard.count, "a shard is one of its count");
  });
}

void check_lists(const std::string& text) {
  const auto positive = [](const AxisSize& each) { return each.size > 0; };
  unless_refused([&] { check_slicing(text); });
  unless_refused([&] { check_request({.select = parse_selection(text)}); });
  unless_refused([&] { check_request({.axes = parse_regrouping(text)}); });
  unless_refused([&] { check_request({.rename = parse_renames(text)}); });
  unless_refused([&] { check_request({.pixel_sizes = parse_pixel_sizes(text)}); });
  unless_refused([&] { check_request({.order = parse_order(text)}); });
  unless_refused([&] { require(name_of(parse_dtype(text)) == text, "a type has one name"); });
  unless_refused(
      [&] { require(std::ranges::all_of(parse_axis_sizes(text), positive), "bins are positive"); });
  unless_refused(
      [&] { require(std::ranges::all_of(parse_chunks(text), positive), "chunks are positive"); });
  unless_refused([&] { require(std::ranges::min(parse_shape(text)) > 0, "extents are positive"); });
}

}  // namespace
}  // namespace restride::cli

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  restride::cli::check_numbers(text);
  restride::cli::check_lists(text);
  const auto is_control = [](unsigned char letter) { return letter < 0x20 || letter == 0x7f; };
  restride::require(std::ranges::none_of(restride::printable(text), is_control),
                    "an error stays one line");
  return 0;
}
