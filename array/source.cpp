#include "array/source.h"

#include "base/fail.h"

namespace restride {

void Source::decode(ChunkId, std::span<std::byte>, std::span<std::byte>) const {
  fail(ErrorCode::kInternal, "this source has only plain chunks");
}

ChunkRun absent_chunk(const Box& box) {
  static constexpr StoredRange kNowhere;
  return {.box = box, .ranges = {&kNowhere, 1}, .encoding = {Codec::kOther}, .absent = true};
}

ChunkRun plain_chunk(const Box& box, std::int64_t element_size, const StoredRange& range) {
  return {.box = box,
          .ranges = {&range, 1},
          .encoding = Encoding::plain(element_size),
          .row_stride = box.extent.back() * element_size};
}

}  // namespace restride
