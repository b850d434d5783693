#pragma once

// What the dialects share whose headers say more than a stack takes from them without `auto`.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

/// The `FileStack::header` of a file that is whole by itself. Absent planes at the end of a series
/// are not listed, since each file of a long export may claim them all.
using HeaderSeries = std::vector<PageSeries>;

/// Stands for an axis of positions, which `auto` makes series of.
inline constexpr char kPositionAxis = 'P';

/// Sets `stack.header` to what `read` returns. Only `auto` needs that, so a header that is damaged
/// or does not fit the pages leaves its Error there instead.
template <typename Read>
void read_header(FileStack& stack, const Read& read) {
  try {
    stack.header = read();
  } catch (const Error& error) {
    const ErrorCode code = error.code();
    if (code != ErrorCode::kBadData && code != ErrorCode::kAmbiguousInput) throw;
    stack.header = error;
  }
}

/// A series without pages that has the calibration of a stack's loose frames.
PageSeries calibrated_series(const FileStack& stack, std::string axes,
                             std::vector<std::int64_t> shape);

/// For a stack of one series whose unlabelled axes are positions, which `auto` makes series of.
void offer_positions(FileStack& stack);

/// Throws unless the pages that are present are of one size and type.
void require_alike_frames(const PageIndex& index, const std::vector<PageId>& pages);

/// The same as `set_pixel_size`, but only if the unit is one of time for T, and not for the others.
void set_measured_size(std::vector<PixelSize>& sizes, char axis, double size,
                       std::string_view unit);

void clear_pixel_size(std::vector<PixelSize>& sizes, char axis);

/// Adds an origin, if it is a number.
void set_origin(std::vector<Origin>& origins, char axis, double position);

/// The step between values that are evenly spaced, as far as a stage can do that; otherwise 0.
double even_step(const std::vector<double>& values);

/// A name from a header, up to any NUL, as UTF-8. Older Windows programs write Latin-1.
std::string header_text(std::string_view bytes);

/// As `Channel::color` has it. Only the low byte of each counts.
std::string color_text(std::int64_t red, std::int64_t green, std::int64_t blue);

/// The text of one tag of any page of the file that `reader` reads.
std::string page_text(Reader& reader, const Page& page, Tag tag, std::int64_t most_bytes);

}  // namespace restride::tiff
