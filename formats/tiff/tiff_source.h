#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array/source.h"
#include "formats/tiff/chunk_list.h"
#include "formats/tiff/libtiff_decoder.h"
#include "formats/tiff/page_index.h"

namespace restride::tiff {

/// An array as its writer describes it, whose pages need not be `Y` and `X`.
struct DeclaredArray {
  std::string axes;
  std::vector<std::int64_t> shape;
  std::vector<PixelSize> pixel_sizes;
};

/// Pages of one frame type, in row-major order of the axes that lead the frame's own.
struct PageSeries {
  std::string name;
  /// `I` stands for any unlabelled axis, and may repeat.
  std::string axes;
  std::vector<std::int64_t> shape;
  std::vector<PageId> pages;
  std::vector<PixelSize> pixel_sizes;
  /// Metadata may say that planar samples are channels, slices or times.
  char planar_axis = 'S';
  /// Only for a file on its own. It stands for the series if it has as many elements.
  std::optional<DeclaredArray> declared;

  void drop_unit_axes();
};

std::shared_ptr<const Source> make_source(std::shared_ptr<const PageIndex> index,
                                          std::shared_ptr<const LibtiffDecoder> decoder,
                                          PageSeries series);

}  // namespace restride::tiff
