#include "engine/decoded_copy.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "engine/executor.h"
#include "engine/loader.h"
#include "engine/scratch_array.h"
#include "plan/staging.h"

namespace restride {
namespace {

/// The same window of some planes, in a scratch file, under the source's own coordinates.
class DecodedCopy final : public Source {
 public:
  DecodedCopy(Resources& resources, const Source& source, const Staging& span,
              std::vector<std::int64_t> planes)
      : source_(source),
        storage_{.column_axes = source.storage().column_axes},
        span_(span),
        planes_(std::move(planes)),
        file_(resources, checked_product(std::ssize(planes_), span.bytes())) {}

  /// Each block is one plane's rows between two multiples of `band_rows`.
  void fill(JobContext& context, std::int64_t band_rows, std::int64_t input_bytes,
            ProgressRange progress) const {
    const Window& window = span_.window;
    const std::int64_t first_band = window.first_row / band_rows;
    const std::int64_t bands = window.last_row() / band_rows - first_band + 1;
    const auto produce = [&](std::int64_t block, const BlockMemory& memory) {
      const StageTimer timer(context.resources.read_ns);
      const std::int64_t top = (first_band + block % bands) * band_rows;
      Staging band = span_;
      band.first_plane = planes_[block / bands];
      band.window.first_row = std::max(top, window.first_row);
      band.window.rows = std::min(top + band_rows, window.last_row() + 1) - band.window.first_row;
      const std::span input = memory.input->bytes();
      const std::span rows = input.first(band.bytes());
      context.bytes_read +=
          load_rows(source_, band, rows, input.subspan(round_up(band.bytes(), 64)));
      const std::int64_t skipped = band.window.first_row - window.first_row;
      file_.descriptor().write_at(block / bands * span_.bytes() + skipped * span_.row_bytes, rows);
      return Delivery{};
    };
    execute(context,
            {.blocks = std::ssize(planes_) * bands,
             .footprint = {.input = input_bytes},
             .order = SinkNeeds::Order::kConcurrent,
             .produce = produce},
            progress);
  }

  const SeriesInfo& info() const override { return source_.info(); }
  const Storage& storage() const override { return storage_; }

  void list_segments(std::int64_t plane, const Window&,
                     std::vector<Segment>& segments) const override {
    const std::int64_t slot = std::ranges::lower_bound(planes_, plane) - planes_.begin();
    segments.push_back(
        {.offset = slot * span_.bytes(),
         .byte_count = span_.bytes(),
         .first_row = span_.window.first_row,
         .rows = span_.window.rows,
         .first_column = span_.window.first_column,
         .columns = span_.window.columns,
         .row_stride = span_.row_bytes,
         .encoding = {.bits = static_cast<std::uint8_t>(8 * size_of(info().dtype))}});
  }

  void read(std::int64_t, std::int64_t offset, std::span<std::byte> bytes) const override {
    file_.descriptor().read_at(offset, bytes);
  }

  void decode(const Segment&, std::span<std::byte>, std::span<std::byte>) const override {
    fail(ErrorCode::kInternal, "a decoded copy has only plain segments");
  }

 private:
  const Source& source_;
  const Storage storage_;
  const Staging span_;
  /// Ascending.
  const std::vector<std::int64_t> planes_;
  ScratchFile file_;
};

Window spanning(const Window& one, const Window& other) {
  const std::int64_t top = std::min(one.first_row, other.first_row);
  const std::int64_t left = std::min(one.first_column, other.first_column);
  const std::int64_t right =
      std::max(one.first_column + one.columns, other.first_column + other.columns);
  return {top, std::max(one.last_row(), other.last_row()) + 1 - top, 1, left, right - left};
}

}  // namespace

std::unique_ptr<Source> decode_once(JobContext& context, std::int64_t regions,
                                    const std::function<Plan(std::int64_t)>& plan_of,
                                    ProgressRange progress) {
  // The copy is written and read back, and is decoded on the host.
  constexpr double kLeastGain = 3;
  constexpr std::int64_t kBandBytes = std::int64_t{1} << 20;
  const Plan first = plan_of(0);
  const Storage& storage = first.storage;
  if (storage.max_decoded_bytes == 0) return nullptr;

  Staging span(first, Box::whole(first.extents()));
  std::set<std::int64_t> planes;
  double separately = 0;
  for (std::int64_t region = 0; region < regions; ++region) {
    context.check_cancelled();
    const Plan plan = plan_of(region);
    const Staging staging(plan, Box::whole(plan.extents()));
    separately += static_cast<double>(staging.decoded_bytes(storage));
    span.window = spanning(span.window, staging.window);
    Dims index(staging.plane_counts.size(), 0);
    do {
      planes.insert(staging.first_plane + dot(index, staging.plane_steps));
    } while (advance(index, staging.plane_counts));
  }
  span.plane_counts = span.plane_steps = {};
  span.row_bytes = span.window.columns * size_of(first.series->dtype);

  const double once =
      static_cast<double>(span.decoded_bytes(storage)) * static_cast<double>(planes.size());
  const std::int64_t band_rows = round_up(ceil_div(kBandBytes, span.row_bytes), storage.unit_rows);
  const std::int64_t input_bytes =
      round_up(std::min(band_rows, span.window.rows) * span.row_bytes, 64) +
      load_scratch_bytes(storage);
  if (separately < kLeastGain * once || input_bytes > context.limit_bytes()) return nullptr;

  std::unique_ptr<DecodedCopy> copy;
  try {
    copy = std::make_unique<DecodedCopy>(context.resources, *first.source, span,
                                         std::vector(planes.begin(), planes.end()));
  } catch (const Error&) {
    return nullptr;  // Without spill space the job is only slower.
  }
  copy->fill(context, band_rows, input_bytes, progress);
  return copy;
}

}  // namespace restride
