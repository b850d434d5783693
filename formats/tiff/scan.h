#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/opening.h"
#include "formats/tiff/page_index.h"

namespace restride::tiff {

/// What the TIFF files of one input share while they are opened.
struct Context {
  Opening& opening;
  PageIndex& index;
  /// The first damage that --salvage let pass.
  std::string salvaged;

  /// Throws the error, unless it is damage and the user asked to salvage.
  void tolerate(const Error& error);
};

/// A context of its own, for another thread to read some of the files in.
class ContextPart {
 public:
  ContextPart(const Context& whole, std::int64_t parts);

  Context& context() { return context_; }

  /// Adds what was read to the whole, and returns the id there of its first page. Nothing, and no
  /// change, if the pages do not fit.
  std::optional<PageId> append_to(Context& whole);

 private:
  Opening opening_;
  PageIndex index_;
  Context context_;
};

/// One file whose pages are in the index.
struct ScannedFile {
  std::int64_t file = 0;
  Reader reader;
  Directory first;
  /// Every directory has a page, so the ids follow the file's own numbering.
  PageId first_page = 0;
  std::int64_t page_count = 0;
  /// The whole, full-size pages.
  std::vector<PageId> frames;
  bool damaged = false;
  /// A Bio-Formats export whose last directory points at the end of the file.
  bool is_open_ended = false;
  /// The first page's.
  std::string description;

  /// Bio-Formats writes ImageJ's description with no version. It describes the whole export in each
  /// file that it splits one into.
  bool is_bioformats_export() const { return description.starts_with("ImageJ=\n"); }
  const std::string& path() const { return reader.path(); }
};

/// Walks a file's directories. Empty when it is damaged from the start and may be salvaged.
std::optional<ScannedFile> scan_file(Context& context, std::int64_t file);

}  // namespace restride::tiff
