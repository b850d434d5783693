#include "formats/tiff/chunk_list.h"

#include "base/fail.h"
#include "formats/tiff/page_series.h"

namespace restride::tiff {
namespace {

/// Lists the strips or tiles of one plane.
class PlaneLister {
 public:
  PlaneLister(const PageIndex& index, const Region& region, const Source::Visitor& visit)
      : index_(index),
        rows_(region.along(kRows)),
        columns_(region.along(kColumns)),
        visit_(visit) {}

  /// `sample` counts the planes of the page.
  void list(std::int64_t plane, PageId id, std::int64_t sample) {
    const Page& page = index_.page(id);
    format_ = &index_.format(id);
    run_.file = page.file;
    run_.box.origin[kPlanes] = plane;
    run_.box.extent[kColumns] = format_->chunk_columns();
    run_.along = format_->tiled ? kColumns : kRows;
    run_.row_stride = format_->row_bytes();
    run_.id = {id};
    if (page.table != Page::Table::kContiguous) return list_table(id, sample);
    const std::int64_t bytes = format_->frame.height * run_.row_stride;
    const Chunk whole{page.data + sample * bytes, bytes};
    offer({&whole, 1}, 0, 0, format_->frame.height);
  }

 private:
  void list_table(PageId id, std::int64_t sample) {
    const PageFormat& format = *format_;
    const std::int64_t across = format.chunks_across();
    const std::int64_t top = rows_.front() / format.chunk_height;
    const std::int64_t bottom = rows_.back() / format.chunk_height;
    const std::int64_t left = columns_.front() / format.chunk_columns();
    const std::int64_t right = columns_.back() / format.chunk_columns();
    const std::int64_t first = (sample * format.chunks_down() + top) * across;
    index_.get_chunks(id, first, (bottom - top + 1) * across, table_);

    for (std::int64_t at = left; at < std::ssize(table_);) {
      const std::int64_t down = top + at / across;
      const bool sparse = table_[at].is_sparse();
      const bool compressed = format.compressed() && !sparse;
      const std::int64_t rows = compressed ? format.rows_stored(down) : format.rows_inside(down);
      // A run is a row of tiles, or strips up to the last, which may be shorter.
      const std::int64_t most = format.tiled
                                    ? right + 1 - at % across
                                    : std::min(bottom + 1, format.chunks_down() - 1) - down;
      std::int64_t count = 1;
      while (count < most && table_[at + count].is_sparse() == sparse) ++count;
      const std::span chunks = std::span(table_).subspan(at, count);
      if (!compressed && !sparse) {
        for (Chunk& chunk : chunks) chunk.byte_count = rows * run_.row_stride;
      }
      run_.id.index = first + at;
      offer(chunks, down * format.chunk_height, at % across * format.chunk_columns(), rows);
      at += count;
      if ((at - 1) % across == right) at += across - 1 - right + left;
    }
  }

  /// Visits a run whole, or else the pieces of it that are wanted.
  void offer(std::span<const Chunk> chunks, std::int64_t row, std::int64_t column,
             std::int64_t rows) {
    const bool sparse = chunks[0].is_sparse();
    run_.encoding = format_->encoding();
    if (sparse) run_.encoding.codec = format_->fill == 0 ? Codec::kZeros : Codec::kOther;
    if (sparse ? format_->fill == 0
               : format_->compressed() || run_.encoding.is_plain(size_of(format_->frame.dtype))) {
      return visit_run(chunks, row, column, rows);
    }
    for (const Chunk& chunk : chunks) {
      offer_pieces(chunk, row, column, rows);
      (format_->tiled ? column : row) += format_->tiled ? format_->chunk_columns() : rows;
    }
  }

  void offer_pieces(const Chunk& chunk, std::int64_t row, std::int64_t column, std::int64_t rows) {
    const std::int64_t end = rows_.count_below(row + rows);
    for (std::int64_t position = rows_.count_below(row); position < end;) {
      const Progression wanted = rows_.run_at(position, end);
      const std::int64_t count =
          wanted.step == 1 ? std::min(wanted.count, piece_rows(*format_)) : 1;
      Chunk piece;
      if (!chunk.is_sparse()) {
        piece = {chunk.offset + (wanted.first - row) * run_.row_stride, count * run_.row_stride};
      }
      visit_run({&piece, 1}, wanted.first, column, count);
      position += count;
    }
  }

  void visit_run(std::span<const Chunk> chunks, std::int64_t row, std::int64_t column,
                 std::int64_t rows) {
    run_.box.origin[kRows] = row;
    run_.box.origin[kColumns] = column;
    run_.box.extent[kRows] = rows;
    run_.ranges = chunks;
    visit_(run_);
  }

  const PageIndex& index_;
  const Lattice rows_;
  const Lattice columns_;
  const Source::Visitor& visit_;
  const PageFormat* format_ = nullptr;
  ChunkRun run_{.box = Box::whole({1, 1, 1})};
  std::vector<Chunk> table_;
};

}  // namespace

void check_supported(const PageIndex& index, PageId page) {
  const std::string& unsupported = index.format(page).unsupported;
  if (unsupported.empty()) return;
  fail(ErrorCode::kUnsupported, "{}: page {} has {}, which restride does not read",
       index.files().path(index.page(page).file), index.page(page).number, unsupported);
}

void list_page_chunks(const PageIndex& index, const PageFormat& first,
                      std::span<const PageId> pages, const Region& region,
                      const Source::Visitor& visit) {
  const std::int64_t planes = first.planes();
  PlaneLister lister(index, region, visit);
  region.along(kPlanes).for_each_cell(1, [&](std::int64_t plane) {
    const PageId id = pages[plane / planes];
    if (id == kAbsentPage) {
      return visit(absent_chunk(
          {{plane, 0, 0}, {1, first.frame.height, first.frame.width * first.interleave()}}));
    }
    check_supported(index, id);
    lister.list(plane, id, plane % planes);
  });
}

}  // namespace restride::tiff
