#include "formats/tiff/page_index.h"

#include <limits>

#include "base/fail.h"
#include "base/heap_bytes.h"

namespace restride::tiff {
namespace {

bool is_contiguous(const PageFormat& format, const std::vector<Chunk>& chunks) {
  if (format.compressed() || format.tiled) return false;
  std::int64_t end = chunks[0].offset;
  for (const Chunk& chunk : chunks) {
    if (chunk.offset != end || chunk.is_sparse()) return false;
    end += chunk.byte_count;
  }
  return true;
}

}  // namespace

void PageIndex::get_chunks(PageId id, std::int64_t first, std::int64_t count,
                           std::vector<Chunk>& chunks) const {
  const Page& page = pages_[id];
  if (page.table == Page::Table::kHeld) {
    const auto start = chunks_.begin() + page.data + first;
    chunks.assign(start, start + count);
    return;
  }
  files_->check_unchanged(page.file, *files_->open(page.file));
  Reader reader(*files_, page.file, limits_);
  Directory directory;
  reader.read_directory(page.directory, page.number, directory);
  read_chunks(reader, directory, first, count, chunks);
  // Buffers were sized by the table as it was, whatever the file holds by now.
  for (Chunk& chunk : chunks) chunk.byte_count = std::min(chunk.byte_count, largest_chunk(id));
}

std::int64_t PageIndex::held_bytes() const {
  // A map's node has three links and a colour.
  constexpr std::size_t kFormatNodeBytes = sizeof(decltype(format_numbers_)::value_type) + 32;
  return allocated_bytes(sizeof *this) + std::ssize(formats_) * allocated_bytes(kFormatNodeBytes) +
         heap_bytes(formats_) + heap_bytes(pages_) + heap_bytes(chunks_);
}

std::size_t PageIndex::room_for_chunks() const {
  return most_held_chunks_ - std::min(most_held_chunks_, chunks_.size());
}

std::int64_t PageIndex::room_for_pages() const {
  return std::min<std::int64_t>(limits_.max_pages, std::numeric_limits<PageId>::max()) -
         pages_claimed();
}

void PageIndex::check_room(std::int64_t pages, std::int64_t file) const {
  if (pages <= room_for_pages()) return;
  fail(ErrorCode::kLimitExceeded, "{} takes the stack past the limit of {} pages",
       files_->path(file), pages_claimed() + room_for_pages());
}

PageId PageIndex::add(const Page& page) {
  check_room(1, page.file);
  pages_.push_back(page);
  return page_count() - 1;
}

PageId PageIndex::add(Page page, const PageFormat& format, const std::vector<Chunk>& chunks,
                      bool differs_from_file) {
  page.format = intern(format);
  if (chunks.empty()) return add(page);
  KnownFormat& known = formats_[page.format];
  for (const Chunk& chunk : chunks) {
    known.largest_chunk = std::max(known.largest_chunk, chunk.byte_count);
    known.sparse |= chunk.is_sparse();
  }
  if (is_contiguous(format, chunks)) {
    page.table = Page::Table::kContiguous;
    page.data = chunks[0].offset;
  } else if (differs_from_file || chunks.size() == 1 || chunks.size() <= room_for_chunks()) {
    page.table = Page::Table::kHeld;
    page.data = std::ssize(chunks_);
    chunks_.insert(chunks_.end(), chunks.begin(), chunks.end());
  } else {
    page.table = Page::Table::kInFile;
  }
  return add(page);
}

void PageIndex::append(const PageIndex& other, std::int64_t first_file) {
  std::vector<std::uint32_t> numbers;
  for (const KnownFormat& theirs : other.formats_) {
    numbers.push_back(intern(*theirs.format));
    KnownFormat& known = formats_[numbers.back()];
    known.largest_chunk = std::max(known.largest_chunk, theirs.largest_chunk);
    known.sparse |= theirs.sparse;
  }
  for (Page page : other.pages_) {
    page.file += static_cast<std::uint32_t>(first_file);
    page.format = numbers[page.format];
    if (page.table == Page::Table::kHeld) page.data += std::ssize(chunks_);
    pages_.push_back(page);
  }
  chunks_.insert(chunks_.end(), other.chunks_.begin(), other.chunks_.end());
  claim_planes(other.planes_without_pages_);
}

std::uint32_t PageIndex::intern(const PageFormat& format) {
  const auto [known, added] = format_numbers_.try_emplace(format, formats_.size());
  if (added) formats_.push_back({&known->first});
  return known->second;
}

}  // namespace restride::tiff
