#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/open_input.h"
#include "formats/tiff/dialects/ome_xml.h"
#include "store/store.h"

namespace restride::tiff {

/// An OME document and the files that it speaks of.
struct OmeSet {
  OmeDocument document;
  /// The file that holds the document.
  std::string metadata_path;
  /// Parallel to `document.files`; empty for a file that was not found.
  std::vector<std::string> paths;
  /// About each such file.
  std::map<std::size_t, Error> missing;

  /// Each file that was found, once, and the one with the document.
  std::vector<std::string> all_paths() const;
};

/// Whether this names a file of plain OME-XML.
bool is_companion_name(std::string_view path);

/// A companion's text, or a TIFF's first description.
std::string read_ome_text(const std::shared_ptr<const Store>& files, const std::string& path,
                          const InputLimits& limits, std::int64_t most_bytes);

/// Whether the file at `path`, by its own document, is alone or the first of its set.
bool leads_set(const OmeDocument& own, std::string_view path);

/// Follows the document of the file at `path` to its set, by name or else by UUID. Nothing if it
/// places no pixels.
std::optional<OmeSet> find_ome_set(const std::shared_ptr<const Store>& files,
                                   const std::string& path, OmeDocument own,
                                   const InputLimits& limits);

}  // namespace restride::tiff
