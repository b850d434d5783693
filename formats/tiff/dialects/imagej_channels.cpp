// One of ImageJ's private tags holds blocks, and another their sizes. The first block lists how
// many of each kind follow: a label for each plane, a lookup table for each channel, and others.

#include "formats/tiff/dialects/imagej_channels.h"

#include <algorithm>
#include <pugixml.hpp>

#include "base/literal.h"

namespace restride::tiff {
namespace {

constexpr std::int64_t kImageJMagic = 0x494a494a;  // IJIJ
constexpr std::int64_t kLabelKind = 0x6c61626c;    // labl
constexpr std::int64_t kLookupKind = 0x6c757473;   // luts

std::vector<Chunk> imagej_blocks(ScannedFile& file, std::int64_t kind) {
  Reader& reader = file.reader;
  const Entry* data = reader.find_whole(file.first, Tag::kImageJBlocks);
  const Entry* sizes = reader.find_whole(file.first, Tag::kImageJBlockSizes);
  if (data == nullptr || sizes == nullptr) return {};
  const std::int64_t end = data->position + data->count * data->size;
  const std::int64_t header_end = data->position + reader.integer(*sizes);
  if (header_end < data->position + 4 || header_end > end ||
      reader.number_at(data->position, 4) != kImageJMagic) {
    return {};
  }
  std::vector<Chunk> blocks;
  std::int64_t start = header_end;
  std::int64_t number = 1;
  for (std::int64_t at = data->position + 4; at + 8 <= header_end; at += 8) {
    const bool wanted = reader.number_at(at, 4) == kind;
    for (std::int64_t left = reader.number_at(at + 4, 4); left > 0; --left) {
      if (number == sizes->count) return {};
      const std::int64_t size = reader.integer(*sizes, number++);
      if (size > end - start) return {};
      if (wanted) blocks.push_back({start, size});
      start += size;
    }
  }
  return blocks;
}

/// Its first line. The rest may be a whole header of the file that the plane came from.
std::string read_label(Reader& reader, const Chunk& block) {
  constexpr std::int64_t kLongestLabel = 512;
  std::u16string label;
  for (std::int64_t at = 0; at + 2 <= std::min(block.byte_count, kLongestLabel); at += 2) {
    const auto unit = static_cast<char16_t>(reader.number_at(block.offset + at, 2));
    if (unit == u'\n') break;
    label += unit;
  }
  return std::string(trim(from_utf16(label)));
}

/// Labels belong to planes, so they name the channels only if those of each channel agree.
std::vector<std::string> channel_labels(ScannedFile& file, std::int64_t count,
                                        std::int64_t stride) {
  const std::vector<Chunk> blocks = imagej_blocks(file, kLabelKind);
  if (std::ssize(blocks) == count) stride = 1;
  std::vector<std::string> names(count);
  for (std::int64_t plane = 0; plane < std::ssize(blocks); ++plane) {
    std::string label = read_label(file.reader, blocks[plane]);
    if (label.empty()) continue;
    std::string& name = names[plane / stride % count];
    // Bio-Formats labels a plane with its place, as in "c:1/3 - file".
    if (label.starts_with("c:") || (!name.empty() && name != label)) return {};
    name = std::move(label);
  }
  return names;
}

}  // namespace

std::vector<Channel> read_imagej_channels(ScannedFile& file, std::int64_t count,
                                          std::int64_t stride) {
  std::vector<std::string> names = channel_labels(file, count, stride);
  names.resize(count);
  const std::vector<Chunk> tables = imagej_blocks(file, kLookupKind);
  std::vector<Channel> channels;
  for (std::int64_t index = 0; index < count; ++index) {
    Channel& channel = channels.emplace_back(Channel{.name = std::move(names[index])});
    if (std::ssize(tables) != count || tables[index].byte_count != 3 * 256) continue;
    // The brightest value's, from 256 reds, 256 greens and 256 blues.
    for (const std::int64_t last : {255, 511, 767}) {
      channel.color += fmt::format("{:02X}", file.reader.number_at(tables[index].offset + last, 1));
    }
  }
  return channels;
}

std::string from_utf16(std::u16string_view text) {
  std::wstring points;
  for (std::size_t at = 0; at < text.size(); ++at) {
    wchar_t point = text[at];
    if (point >> 10 == 0xd800 >> 10 && at + 1 < text.size() && text[at + 1] >> 10 == 0xdc00 >> 10) {
      point = 0x10000 + ((point & 0x3ff) << 10) + (text[++at] & 0x3ff);
    }
    points += point >> 11 == 0xd800 >> 11 ? L'\xfffd' : point;
  }
  return pugi::as_utf8(points);
}

}  // namespace restride::tiff
