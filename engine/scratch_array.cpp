#include "engine/scratch_array.h"

#include <sys/statvfs.h>

#include <filesystem>

#include "base/fail.h"
#include "base/text.h"

namespace restride {

ScratchFile::ScratchFile(Resources& resources, std::int64_t bytes) {
  const EngineOptions& options = resources.options;
  const std::int64_t total = resources.spill_bytes += bytes;
  quota_ = {&resources, [bytes](Resources* owner) { owner->spill_bytes -= bytes; }};
  if (options.max_spill_bytes > 0 && total > options.max_spill_bytes) {
    fail(ErrorCode::kLimitExceeded,
         "a second pass needs {} of spill space, and {} of the spill limit of {} is in use",
         format_bytes(bytes), format_bytes(total - bytes), format_bytes(options.max_spill_bytes));
  }
  const std::string folder = options.spill_folder.empty()
                                 ? std::filesystem::temp_directory_path().string()
                                 : options.spill_folder;
  descriptor_ = Descriptor::scratch(folder);
  struct statvfs space {};
  if (::fstatvfs(descriptor_.number(), &space) == 0 && space.f_blocks > 0 &&
      space.f_bavail < static_cast<std::uint64_t>(bytes) / space.f_frsize) {
    fail(ErrorCode::kLimitExceeded,
         "a second pass needs {} of spill space, and {} has {} free: give another --spill-dir",
         format_bytes(bytes), folder,
         format_bytes(static_cast<std::int64_t>(space.f_bavail * space.f_frsize)));
  }
}

ScratchArray::ScratchArray(Resources& resources, SeriesInfo info)
    : info_(std::move(info)),
      file_(resources, checked_product(volume(info_.shape), size_of(info_.dtype))) {}

SinkNeeds ScratchArray::needs() {
  return {.order = SinkNeeds::Order::kConcurrent, .run_bytes = std::int64_t{64} << 10};
}

void ScratchArray::write(const Block& block) {
  for_each_run(block.box, Dims::of(info_.shape), size_of(info_.dtype),
               [&](std::int64_t offset, std::int64_t in_block, std::int64_t bytes) {
                 file_.descriptor().write_at(offset, block.bytes.subspan(in_block, bytes));
               });
}

void ScratchArray::list_segments(std::int64_t plane, const Window&,
                                 std::vector<Segment>& segments) const {
  const std::int64_t rows = info_.shape.size() > 1 ? info_.shape.end()[-2] : 1;
  const std::int64_t row_bytes = info_.shape.back() * size_of(info_.dtype);
  segments.push_back({.offset = plane * rows * row_bytes,
                      .byte_count = rows * row_bytes,
                      .rows = rows,
                      .columns = info_.shape.back(),
                      .row_stride = row_bytes,
                      .encoding = {.bits = static_cast<std::uint8_t>(8 * size_of(info_.dtype))}});
}

void ScratchArray::read(std::int64_t, std::int64_t offset, std::span<std::byte> bytes) const {
  file_.descriptor().read_at(offset, bytes);
}

void ScratchArray::decode(const Segment&, std::span<std::byte>, std::span<std::byte>) const {
  fail(ErrorCode::kInternal, "a scratch array has only plain segments");
}

}  // namespace restride
