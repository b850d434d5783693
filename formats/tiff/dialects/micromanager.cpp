// Micro-Manager stacks that lack OME-XML. An index map gives each page's coordinates. The ImageJ
// description that they also carry is no guide, since pages are in the order of acquisition.

#include "formats/tiff/dialects/micromanager.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/literal.h"
#include "formats/tiff/dialects/header.h"

namespace restride::tiff {
namespace {

constexpr std::int64_t kIndexOffsetMarker = 54773648;
constexpr std::int64_t kIndexMarker = 3453623;
constexpr std::int64_t kSummaryMarker = 2355492;
/// A channel, slice, time and position, and then the offset of a directory.
constexpr std::int64_t kIndexEntrySize = 20;

/// Position, time, slice and channel.
using Coordinates = std::array<std::int64_t, 4>;

std::map<Coordinates, PageId> read_index_map(const PageIndex& index, ScannedFile& file) {
  Reader& reader = file.reader;
  const std::int64_t start = reader.number_at(12, 4);
  if (start == 0) return {};
  reader.require(start, 8, "index map");
  if (reader.number_at(start, 4) != kIndexMarker) return {};
  const std::int64_t count = reader.number_at(start + 4, 4);
  reader.require(start + 8, count * kIndexEntrySize, "index map");

  std::map<std::int64_t, PageId> unplaced;
  for (const PageId id : file.frames) unplaced[index.page(id).directory] = id;
  std::map<Coordinates, PageId> placed;
  for (std::int64_t entry = 0; entry < count; ++entry) {
    const auto field = [&](std::int64_t number) {
      return reader.number_at(start + 8 + entry * kIndexEntrySize + 4 * number, 4);
    };
    if (const auto page = unplaced.extract(field(4))) {
      placed.try_emplace({field(3), field(2), field(1), field(0)}, page.mapped());
    }
  }
  return placed;
}

std::vector<Channel> planned_channels(std::string_view summary) {
  const auto list = [&](std::string_view key) {
    auto value = nlohmann::json::parse(dictionary_value(summary, key).value_or(""), nullptr, false);
    return value.is_array() ? std::move(value) : nlohmann::json::array();
  };
  const nlohmann::json colors = list("ChColors");
  std::vector<Channel> channels;
  for (const nlohmann::json& name : list("ChNames")) {
    Channel channel{name.is_string() ? header_text(name.get<std::string>()) : ""};
    if (channels.size() < colors.size() && colors[channels.size()].is_number_integer()) {
      // As Java packs them, with blue lowest.
      const auto packed = colors[channels.size()].get<std::int64_t>();
      channel.color = color_text(packed >> 16, packed >> 8, packed);
    }
    channels.push_back(std::move(channel));
  }
  return channels;
}

}  // namespace

void read_micromanager_summary(Reader& reader, std::int64_t offset, FileStack& stack) {
  if (reader.number_at(offset, 4) != kSummaryMarker) return;
  const std::string summary = reader.text_at(offset + 8, reader.number_at(offset + 4, 4));
  const auto real = [&](std::string_view key) {
    return to_real(dictionary_value(summary, key).value_or("")).value_or(0);
  };
  set_pixel_size(stack.pixel_sizes, 'X', real("PixelSize_um"), "um");
  set_pixel_size(stack.pixel_sizes, 'Y', real("PixelSize_um"), "um");
  set_pixel_size(stack.pixel_sizes, 'Z', std::abs(real("z-step_um")), "um");
  set_pixel_size(stack.pixel_sizes, 'T', real("Interval_ms"), "ms");
  stack.channels = planned_channels(summary);
}

std::optional<FileStack> read_micromanager(Context& context, ScannedFile& file) {
  if (file.reader.first_directory() < 40 || file.reader.number_at(8, 4) != kIndexOffsetMarker) {
    return std::nullopt;
  }
  FileStack stack = plain_stack(file, "micromanager");
  if (file.damaged) return stack;
  read_micromanager_summary(file.reader, 32, stack);
  const std::map<Coordinates, PageId> placed = read_index_map(context.index, file);
  std::vector<std::int64_t> shape;
  for (std::size_t axis = 0; axis < Coordinates().size(); ++axis) {
    std::set<std::int64_t> values;
    for (const auto& [coordinates, page] : placed) values.insert(coordinates[axis]);
    shape.push_back(std::ssize(values));
  }
  if (placed.size() != file.frames.size()) shape.assign(shape.size(), 0);
  label_frames(context, file, stack, "ITZC", std::move(shape));
  if (!stack.series.empty()) {
    std::ranges::transform(placed, stack.series[0].pages.begin(),
                           [](const auto& entry) { return entry.second; });
    offer_positions(stack);
  }
  return stack;
}

}  // namespace restride::tiff
