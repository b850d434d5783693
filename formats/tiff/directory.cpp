#include "formats/tiff/directory.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/fail.h"
#include "formats/opening.h"

namespace restride::tiff {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Bytes per value of each field type; 0 for unknown types.
constexpr std::array<std::uint8_t, 19> kTypeSizes{0, 1, 1, 2, 4, 8, 1, 1, 2, 4,
                                                  8, 4, 8, 4, 0, 0, 8, 8, 8};
constexpr std::uint16_t kRationalType = 5;
constexpr std::uint16_t kSignedRationalType = 10;
constexpr std::uint16_t kFloatType = 11;
constexpr std::uint16_t kDoubleType = 12;

constexpr std::int64_t kSmallestRead = 2048;
constexpr std::int64_t kLargestRead = 64 << 10;

std::int64_t saturate(std::uint64_t value) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(value, Reader::kLargest));
}

}  // namespace

const Entry* Directory::find(Tag tag) const {
  const auto found = std::ranges::find(entries, tag, &Entry::tag);
  return found == entries.end() ? nullptr : &*found;
}

Reader::Reader(const FileTable& files, std::int64_t file, const InputLimits& limits)
    : file_(files.open(file)),
      path_(files.path(file)),
      size_(files.size(file)),
      limits_(limits),
      allowance_(8 * std::min(size_, kLargest / 8) + (1 << 20)) {
  read_header();
}

void Reader::read_header() {
  using namespace std::string_view_literals;
  if (size_ == 0) fail(ErrorCode::kBadData, "{} is empty", path_);
  const std::string start = text_at(0, std::min<std::int64_t>(size_, 4));
  constexpr std::array kMagics{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv};
  if (std::ranges::none_of(kMagics, [&](auto magic) { return magic.starts_with(start); })) {
    fail(ErrorCode::kBadData, "{} is not a TIFF file", path_);
  }
  big_endian_ = start[0] == 'M';
  big_tiff_ = start.find('+') != std::string::npos;
  const std::int64_t word = big_tiff_ ? 8 : 4;
  require(0, 2 * word, "header");
  first_directory_ = number_at(word, word);
  if (first_directory_ == 0) {
    fail(ErrorCode::kBadData, "{} is truncated or was never finished: it has no page", path_);
  }
}

void Reader::read_directory(std::int64_t offset, std::int64_t page, Directory& directory) {
  page_ = page;
  const std::int64_t word = big_tiff_ ? 8 : 4;
  const std::int64_t count_size = big_tiff_ ? 8 : 2;
  const std::int64_t entry_size = 4 + 2 * word;
  require(offset, count_size, "directory");
  const std::int64_t count = number_at(offset, count_size);
  // A file whose space was reserved before it was written ends in zeros.
  if (count == 0) fail_damaged("has an empty directory, so the file may be truncated");
  if (count > 0xffff || offset < 2 * word) fail_damaged("has no valid directory");
  const std::int64_t start = offset + count_size;
  require(start, count * entry_size + word, "directory");
  charge(count * entry_size);

  const std::byte* bytes = view(start, count * entry_size + word);
  directory.offset = offset;
  directory.next = saturate(load(bytes + count * entry_size, word));
  directory.entries.clear();
  for (std::int64_t at = 0; at < count * entry_size; at += entry_size) {
    Entry entry{static_cast<Tag>(load(bytes + at, 2)),
                static_cast<std::uint16_t>(load(bytes + at + 2, 2))};
    entry.size = entry.type < kTypeSizes.size() ? kTypeSizes[entry.type] : 0;
    entry.count = std::min(saturate(load(bytes + at + 4, word)), kLargest / 32);
    if (entry.size == 0 || entry.count == 0) continue;
    const std::int64_t field = at + 4 + word;
    entry.position =
        entry.count * entry.size <= word ? start + field : saturate(load(bytes + field, word));
    directory.entries.push_back(entry);
  }
}

std::int64_t Reader::number_at(std::int64_t offset, std::int64_t size) {
  return saturate(load(view(offset, size), size));
}

double Reader::double_at(std::int64_t offset) {
  return std::bit_cast<double>(load(view(offset, 8), 8));
}

double Reader::fraction_at(std::int64_t offset) {
  const auto numerator = static_cast<double>(number_at(offset, 4));
  const auto denominator = static_cast<double>(number_at(offset + 4, 4));
  return denominator == 0 ? 0 : numerator / denominator;
}

std::string Reader::text_at(std::int64_t offset, std::int64_t size) {
  require(offset, size, "metadata");
  charge(size);
  std::string text(size, '\0');
  if (size > kLargestRead) {
    file_->read_at(offset, std::as_writable_bytes(std::span(text)));
  } else if (size > 0) {
    std::memcpy(text.data(), view(offset, size), size);
  }
  return text;
}

std::int64_t Reader::integer(const Entry& entry, std::int64_t index) {
  return number_at(entry.position + index * entry.size, entry.size);
}

std::int64_t Reader::integer(const Directory& directory, Tag tag, std::int64_t absent) {
  const Entry* entry = directory.find(tag);
  return entry == nullptr ? absent : integer(*entry);
}

double Reader::real(const Directory& directory, Tag tag) {
  const Entry* entry = directory.find(tag);
  if (entry == nullptr || entry->position + entry->size > size_) return 0;
  switch (entry->type) {
    case kRationalType:
    case kSignedRationalType:
      return fraction_at(entry->position);
    case kFloatType:
      return std::bit_cast<float>(static_cast<std::uint32_t>(integer(*entry)));
    case kDoubleType:
      return double_at(entry->position);
    default:
      return static_cast<double>(integer(*entry));
  }
}

std::string Reader::text(const Directory& directory, Tag tag, std::int64_t most) {
  const Entry* entry = directory.find(tag);
  if (entry == nullptr) return {};
  std::string value = text_at(entry->position, std::min(entry->count * entry->size, most));
  value.resize(std::min(value.find('\0'), value.size()));
  return value;
}

const Entry* Reader::find_whole(const Directory& directory, Tag tag) const {
  const Entry* entry = directory.find(tag);
  return entry != nullptr && entry->position + entry->count * entry->size <= size_ ? entry
                                                                                   : nullptr;
}

std::string Reader::optional_text(const Directory& directory, Tag tag) {
  return find_whole(directory, tag) == nullptr ? "" : text(directory, tag, 1 << 20);
}

void Reader::require(std::int64_t offset, std::int64_t size, std::string_view what) const {
  if (offset + size <= size_) return;
  fail(ErrorCode::kBadData, "{} is truncated: it ends at byte {}, {} the {} of page {}", path_,
       size_, offset < size_ ? "inside" : "before", what, page_);
}

void Reader::charge(std::int64_t bytes) {
  check_metadata_size(bytes, path_, limits_);
  allowance_ -= std::min(bytes, allowance_ + 1);
  if (allowance_ < 0) fail_damaged("has tables that overlap those of other pages");
}

void Reader::fail_damaged(std::string_view problem) const {
  fail(ErrorCode::kBadData, "{} is damaged: page {} {}", path_, page_, problem);
}

const std::byte* Reader::view(std::int64_t offset, std::int64_t size) {
  const auto holds = [&](const Buffer& buffer) {
    return offset >= buffer.start && offset + size <= buffer.end;
  };
  if (!holds(buffers_[0])) {
    auto* found = std::find_if(buffers_.begin() + 1, buffers_.end(), holds);
    if (found == buffers_.end()) {
      refill(offset, size);
      --found;
    }
    std::rotate(buffers_.begin(), found, found + 1);
  }
  return buffers_[0].bytes.data() + (offset - buffers_[0].start);
}

void Reader::refill(std::int64_t offset, std::int64_t size) {
  require(offset, size, "tags");
  // Reads grow while they follow one another, as with small pages or long tables.
  std::int64_t length = kSmallestRead;
  for (const Buffer& buffer : buffers_) {
    if (offset >= buffer.start && offset < buffer.end + kSmallestRead) {
      length = std::clamp(2 * (buffer.end - buffer.start), length, kLargestRead);
    }
  }
  length = std::min(std::max(length, size), size_ - offset);
  Buffer& buffer = buffers_.back();
  buffer.start = buffer.end = 0;
  if (std::ssize(buffer.bytes) < length) buffer.bytes.resize(length);
  file_->read_at(offset, std::span(buffer.bytes).first(length));
  buffer.start = offset;
  buffer.end = offset + length;
}

std::uint64_t Reader::load(const std::byte* bytes, std::int64_t size) const {
  std::uint64_t value = 0;
  for (std::int64_t index = 0; index < size; ++index) {
    value =
        value << 8 | std::to_integer<std::uint64_t>(bytes[big_endian_ ? index : size - 1 - index]);
  }
  return value;
}

}  // namespace restride::tiff
