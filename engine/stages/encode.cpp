#include "engine/stages/encode.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "codec/chunk.h"

namespace restride {
namespace {

bool is_all_zero(std::span<const std::byte> bytes) {
  return bytes[0] == std::byte{0} &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

std::span<const std::span<const std::byte>> encode_chunks(const ChunkEncoder& encoder, DType type,
                                                          const Dims& extent,
                                                          std::span<const std::byte> block,
                                                          std::span<std::byte> work) {
  const ChunkEncoding& stored = encoder.stored;
  const std::int64_t size = size_of(type);
  const Dims strides = dense_strides(extent, size);
  const Grid chunks = tiling(extent, encoder.chunk);
  const ChunkEncoder::Room room = encoder.room(extent, size);
  const auto take = [&](std::int64_t bytes) {
    return std::exchange(work, work.subspan(bytes)).first(bytes);
  };
  const std::span table(reinterpret_cast<std::span<const std::byte>*>(take(room.table).data()),
                        chunks.size());
  const std::span gathered = take(room.gathered);
  const std::span predicted = take(room.predicted);

  for (std::size_t index = 0; index < table.size(); ++index) {
    const Box box = chunks.box(static_cast<std::int64_t>(index));
    const Dims& shape = stored.pads_edges ? encoder.chunk : box.extent;
    const bool in_place = box.extent == shape && is_contiguous(shape, extent);
    std::span<const std::byte> pixels;
    if (in_place) {
      pixels = block.subspan(dot(box.origin, strides), volume(shape) * size);
    } else {
      if (box.extent != shape) std::memset(gathered.data(), 0, gathered.size());
      copy_box(box, size, block.data(), extent, gathered.data(), shape);
      pixels = gathered.first(volume(shape) * size);
    }
    if (stored.skips_zeros && is_all_zero(pixels)) {
      pixels = {};
    } else if (!in_place || !stored.encoding.is_plain(size)) {
      pixels = take(static_cast<std::int64_t>(encode_chunk({stored.encoding, type, stored.columns},
                                                           stored.level, pixels, predicted, work)));
    }
    std::construct_at(&table[index], pixels);
  }
  return table;
}

}  // namespace restride
