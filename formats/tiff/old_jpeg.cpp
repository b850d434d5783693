#include "formats/tiff/old_jpeg.h"

#include <array>
#include <vector>

namespace restride::tiff {
namespace {

/// libtiff undoes this codec's subsampling only in its RGBA interface.
bool read_as_rgb(TIFF* tiff, const PageFormat& format, std::uint32_t chunk,
                 std::span<std::byte> samples) {
  const std::int64_t down = chunk / format.chunks_across();
  const std::int64_t left = chunk % format.chunks_across() * format.chunk_width;
  const std::int64_t rows = format.rows_inside(down);
  const std::int64_t columns = std::min(format.chunk_width, format.frame.width - left);
  std::vector<std::uint32_t> pixels(rows * columns);

  TIFFRGBAImage image{};
  std::array<char, 1024> message{};
  if (TIFFRGBAImageBegin(&image, tiff, 1, message.data()) == 0) return false;
  image.req_orientation = image.orientation;  // Rows stay as they are stored.
  image.row_offset = static_cast<int>(down * format.chunk_height);
  image.col_offset = static_cast<int>(left);
  const bool done = TIFFRGBAImageGet(&image, pixels.data(), static_cast<std::uint32_t>(columns),
                                     static_cast<std::uint32_t>(rows)) != 0;
  TIFFRGBAImageEnd(&image);

  for (std::int64_t row = 0; row < rows; ++row) {
    std::byte* to = &samples[row * format.row_bytes()];
    for (const std::uint32_t pixel : std::span(pixels).subspan(row * columns, columns)) {
      *to++ = static_cast<std::byte>(TIFFGetR(pixel));
      *to++ = static_cast<std::byte>(TIFFGetG(pixel));
      *to++ = static_cast<std::byte>(TIFFGetB(pixel));
    }
  }
  return done;
}

}  // namespace

bool read_old_jpeg(TIFF* tiff, const PageFormat& format, std::uint32_t chunk,
                   std::span<std::byte> samples) {
  // libtiff guesses the tags that such files leave out, and must have guessed as we did.
  std::uint16_t sample_count = 0;
  TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &sample_count);
  if (sample_count != format.frame.samples) return false;
  if (sample_count == 3) return read_as_rgb(tiff, format, chunk, samples);
  const auto read = format.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  return read(tiff, chunk, samples.data(), std::ssize(samples)) == std::ssize(samples);
}

}  // namespace restride::tiff
