#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "formats/tiff/page_index.h"

namespace restride::tiff {

/// Decodes chunks with libtiff, keeping the handles of the pages in use. Thread-safe.
class LibtiffDecoder {
 public:
  explicit LibtiffDecoder(std::shared_ptr<const PageIndex> index);
  ~LibtiffDecoder();

  /// Gives samples with their byte order and predictor undone, but still packed. Returns what is
  /// wrong with the chunk, or nothing.
  std::string decode(PageId page, std::int64_t chunk, std::span<std::byte> stored,
                     std::span<std::byte> samples) const;

 private:
  class Handle;

  std::unique_ptr<Handle> take_handle(PageId page) const;

  std::shared_ptr<const PageIndex> index_;
  mutable std::mutex mutex_;
  /// Most recently used last.
  mutable std::vector<std::unique_ptr<Handle>> idle_;
};

}  // namespace restride::tiff
