#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "formats/tiff/chunk_table.h"
#include "formats/tiff/page_format.h"
#include "store/file_table.h"

namespace restride::tiff {

using PageId = std::uint32_t;

struct Page {
  enum class Table : std::uint8_t {
    kNone,        ///< The page is cut off or unsupported.
    kContiguous,  ///< Uncompressed strips, back to back from the offset in `data`.
    kHeld,        ///< In the index, from the chunk numbered `data`.
    kInFile,      ///< Read again when needed.
  };

  std::int64_t directory = 0;
  std::int64_t data = 0;
  std::uint32_t file = 0;
  /// Within its file.
  std::uint32_t number = 0;
  std::uint32_t format = 0;
  Table table = Table::kNone;
  bool lost = false;
};

/// The pages of all the files of one input. Const calls are thread-safe.
class PageIndex {
 public:
  /// Longer tables stay in their files once this many chunks are held, since a terabyte in small
  /// strips has gigabytes of them.
  static constexpr std::size_t kMostHeldChunks = 1 << 20;

  PageIndex(std::shared_ptr<const FileTable> files, const InputLimits& limits,
            std::size_t most_held_chunks = kMostHeldChunks)
      : files_(std::move(files)), limits_(limits), most_held_chunks_(most_held_chunks) {}
  PageIndex(const PageIndex&) = delete;
  PageIndex& operator=(const PageIndex&) = delete;

  const FileTable& files() const { return *files_; }
  PageId page_count() const { return static_cast<PageId>(pages_.size()); }
  const Page& page(PageId id) const { return pages_[id]; }
  const PageFormat& format(PageId id) const { return *formats_[pages_[id].format].format; }
  /// The largest chunk among the pages that have this page's format.
  std::int64_t largest_chunk(PageId id) const { return formats_[pages_[id].format].largest_chunk; }
  /// Whether any page that has this page's format leaves out a chunk.
  bool has_sparse_chunks(PageId id) const { return formats_[pages_[id].format].sparse; }

  /// Sets `chunks` to a range of a page's table.
  void get_chunks(PageId id, std::int64_t first, std::int64_t count,
                  std::vector<Chunk>& chunks) const;

  std::int64_t held_bytes() const;
  std::size_t room_for_chunks() const;
  std::int64_t room_for_pages() const;
  /// With the planes that have no page of their own.
  std::int64_t pages_claimed() const { return std::ssize(pages_) + planes_without_pages_; }
  /// Counts absent or repeated planes, which there must be room for, towards the limit.
  void claim_planes(std::int64_t count) { planes_without_pages_ += count; }
  /// Throws kLimitExceeded unless there is room for this many more pages.
  void check_room(std::int64_t pages, std::int64_t file) const;

  PageId add(const Page& page);
  /// Adds a page with a settled table. One that `differs_from_file` cannot be read again.
  PageId add(Page page, const PageFormat& format, const std::vector<Chunk>& chunks,
             bool differs_from_file);
  /// Adds the pages of another index, which there must be room for. Its files are numbered on from
  /// `first_file`.
  void append(const PageIndex& other, std::int64_t first_file);
  /// Frees the room that tables grew into, once all pages are in.
  void finish() { chunks_.shrink_to_fit(); }

 private:
  struct KnownFormat {
    const PageFormat* format = nullptr;
    std::int64_t largest_chunk = 0;
    bool sparse = false;
  };

  std::uint32_t intern(const PageFormat& format);

  std::shared_ptr<const FileTable> files_;
  InputLimits limits_;
  std::size_t most_held_chunks_;
  std::map<PageFormat, std::uint32_t> format_numbers_;
  std::vector<KnownFormat> formats_;
  std::vector<Page> pages_;
  std::vector<Chunk> chunks_;
  std::int64_t planes_without_pages_ = 0;
};

}  // namespace restride::tiff
