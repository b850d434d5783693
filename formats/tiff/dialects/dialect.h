#pragma once

// A dialect maps a file's pages to coordinates. It never reads or drops a pixel.

#include <any>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tiff/scan.h"
#include "formats/tiff/tiff_source.h"

namespace restride::tiff {

/// What one file, or one multi-file OME set, holds.
struct FileStack {
  std::string_view dialect = "tiff";
  std::vector<PageSeries> series;
  /// Frames that no metadata places, of any frame types.
  std::vector<PageId> loose;
  /// Those of the loose frames.
  std::vector<PixelSize> pixel_sizes;
  std::vector<Origin> origins;
  std::vector<Channel> channels;
  /// Metadata placed the pages of several files here, so their names say nothing more.
  bool spans_files = false;
  /// What `auto` makes of OME-XML that bends the schema. Their pages count in `loose`.
  std::vector<PageSeries> repaired_series;
  /// What only `arrange_by_headers` takes from the file: its HeaderSeries, its part of an
  /// acquisition, or the Error that stands in their way.
  std::any header;
};

/// Adds or replaces an axis's pixel size, if it is a positive number. The unit is as files spell
/// it.
void set_pixel_size(std::vector<PixelSize>& sizes, char axis, double size, std::string_view unit);

/// A file's frames, unlabelled, with the pixel size of its resolution tags.
FileStack plain_stack(ScannedFile& file, std::string_view dialect);

/// Arranges the loose frames along these axes, or leaves them and warns if they do not fit.
void label_frames(Context& context, const ScannedFile& file, FileStack& stack, std::string axes,
                  std::vector<std::int64_t> shape);

/// The product of a shape from metadata, or -1 if that is negative or absurd.
std::int64_t count_frames(const std::vector<std::int64_t>& shape);

/// The `count` frames that lie back to back from a contiguous page's own.
std::vector<PageId> contiguous_frames(Context& context, PageId first, std::int64_t count);

/// Gives a file `count` frames if it is laid out with the later ones straight after the first, and
/// their directories are absent or cut off.
void add_undeclared_frames(Context& context, ScannedFile& file, std::int64_t count);

/// The same for a cut-off file without metadata, if its second directory was to come after a whole
/// number of frames. tifffile writes that layout, with any OME-XML last of all.
void add_frames_before_next_directory(Context& context, ScannedFile& file);

// Each gives nothing for a file of another dialect.

std::optional<FileStack> read_fluoview(Context& context, ScannedFile& file);
std::optional<FileStack> read_imagej(Context& context, ScannedFile& file);
std::optional<FileStack> read_lsm(Context& context, ScannedFile& file);
std::optional<FileStack> read_metaseries(Context& context, ScannedFile& file);
std::optional<FileStack> read_micromanager(Context& context, ScannedFile& file);
std::optional<FileStack> read_ndtiff(Context& context, ScannedFile& file);
std::optional<FileStack> read_restride(Context& context, ScannedFile& file);
std::optional<FileStack> read_scanimage(Context& context, ScannedFile& file);
std::optional<FileStack> read_shaped(Context& context, ScannedFile& file);
std::optional<FileStack> read_stk(Context& context, ScannedFile& file);

}  // namespace restride::tiff
