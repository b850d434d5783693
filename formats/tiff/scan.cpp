#include "formats/tiff/scan.h"

#include <tiff.h>

#include <algorithm>
#include <unordered_set>

#include "base/fail.h"
#include "formats/tiff/calibration.h"
#include "formats/tiff/wrapped_offsets.h"

namespace restride::tiff {
namespace {

/// Writers leave up to this many unused bytes before a value or at the end of a file.
constexpr std::int64_t kPaddingBytes = 16;

class Scanner {
 public:
  Scanner(Context& context, ScannedFile& scanned)
      : context_(context), scanned_(scanned), reader_(scanned.reader) {
    if (WrappedOffsets::may_wrap(reader_)) wrapped_.emplace(reader_);
  }

  void scan() {
    // Once a directory is lost, so is the way to the rest.
    attempt([&] { walk_directories(); });
    attempt([&] { check_stray_values(); });
    pick_frames();
    attempt([&] { scanned_.description = reader_.text(scanned_.first, Tag::kDescription); });
    if (!scanned_.frames.empty()) warn_of_calibration_tags(context_, scanned_);
  }

 private:
  template <typename Step>
  bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      context_.tolerate(error);
      scanned_.damaged = true;
      return false;
    }
  }

  /// Then whatever may be a cut counts as one, and the frames form I.
  bool salvages() const { return context_.opening.options.salvage; }

  void walk_directories() {
    for (std::int64_t offset = follow(reader_.first_directory()); offset != 0;
         offset = follow(directory_.next)) {
      if (offset == reader_.size() && !salvages() && ends_an_export()) return;
      add_page(read_page_format(offset));
    }
  }

  std::int64_t follow(std::int64_t link) {
    return wrapped_ && !is_lsm_ ? wrapped_->find_directory(link) : link;
  }

  /// Bio-Formats ends the chain of directories only in the last file of an export.
  bool ends_an_export() {
    scanned_.description = reader_.optional_text(scanned_.first, Tag::kDescription);
    scanned_.is_open_ended = scanned_.is_bioformats_export();
    return scanned_.is_open_ended;
  }

  PageFormat read_page_format(std::int64_t offset) {
    try {
      reader_.read_directory(offset, scanned_.page_count, directory_);
      check_for_loop(offset);
      if (scanned_.page_count == 0) is_lsm_ = directory_.find(Tag::kLsmInfo) != nullptr;
      if (wrapped_ && !is_lsm_) wrapped_->restore_values(directory_);
      if (scanned_.page_count == 0) scanned_.first = directory_;
      settle_packbits_predictor();
      return read_format(reader_, directory_, is_lsm_);
    } catch (const Error& error) {
      if (!wrapped_ || error.code() != ErrorCode::kBadData) throw;
      fail(error.code(), "{}; it is a classic TIFF over 4 GiB, where offsets wrap", error.what());
    }
  }

  /// tifffile applies a predictor to PackBits. libtiff does not, but keeps the tag when Pillow
  /// saves an image again, and Software with it. Only libtiff starts its files with pixels.
  void settle_packbits_predictor() {
    if (reader_.integer(directory_, Tag::kCompression, 0) != COMPRESSION_PACKBITS ||
        reader_.integer(directory_, Tag::kPredictor, 0) <= PREDICTOR_NONE) {
      return;
    }
    const auto first_chunk = [&](const Directory& directory) {
      return reader_.integer(directory, Tag::kTileOffsets,
                             reader_.integer(directory, Tag::kStripOffsets, 0));
    };
    const bool pixels_first = first_chunk(directory_) < directory_.offset;
    if (pixels_first && first_chunk(scanned_.first) <= kPaddingBytes) {
      std::erase_if(directory_.entries,
                    [](const Entry& entry) { return entry.tag == Tag::kPredictor; });
      context_.opening.warnings.add(
          "{}: page {} has PackBits and is laid out as libtiff writes, so its predictor tag was "
          "ignored; if its writer did apply one, the values are differences",
          reader_.path(), scanned_.page_count);
    } else if (pixels_first || !names_tifffile()) {
      context_.opening.warnings.add(
          "{}: page {} has PackBits with a predictor tag, which was applied as tifffile does; "
          "libtiff ignores it, and if its writer did too, the values are wrong",
          reader_.path(), scanned_.page_count);
    }
  }

  bool names_tifffile() {
    if (!names_tifffile_) {
      names_tifffile_ =
          reader_.optional_text(scanned_.first, Tag::kSoftware).starts_with("tifffile");
    }
    return *names_tifffile_;
  }

  /// Directories that only go forward cannot loop, so most files never fill the set.
  void check_for_loop(std::int64_t offset) {
    if (visited_.empty() && offset > previous_directory_) {
      previous_directory_ = offset;
      return;
    }
    if (visited_.empty()) {
      for (PageId id = scanned_.first_page; id < context_.index.page_count(); ++id) {
        visited_.insert(context_.index.page(id).directory);
      }
    }
    if (!visited_.insert(offset).second) reader_.fail_damaged("loops back to an earlier directory");
  }

  void add_page(const PageFormat& format) {
    Page page{.directory = directory_.offset,
              .file = static_cast<std::uint32_t>(scanned_.file),
              .number = static_cast<std::uint32_t>(scanned_.page_count)};
    bool differs_from_file = false;
    page.lost = !attempt([&] { differs_from_file = read_table(format); });
    if (page.lost || !format.unsupported.empty()) chunks_.clear();
    context_.index.add(page, format, chunks_, differs_from_file);
    ++scanned_.page_count;
    note_values();
    if (format.ignored_predictor) {
      context_.opening.warnings.add("{}: page {} is uncompressed, so its predictor tag was ignored",
                                    reader_.path(), page.number);
    }
  }

  /// Returns whether the table differs from the file's.
  bool read_table(const PageFormat& format) {
    if (!format.unsupported.empty()) return false;
    read_chunks(reader_, directory_, 0, format.chunk_count(), chunks_);
    const bool unwrapped =
        wrapped_ && !format.reduced && wrapped_->restore_chunks(chunks_, is_lsm_);
    if (salvages()) check_written();
    Warnings expected;
    // LSM gives the sizes before compression.
    const bool counts_are_wrong = is_lsm_ && format.compressed();
    if (counts_are_wrong) {
      for (Chunk& chunk : chunks_) chunk.byte_count = 0;
    }
    Warnings& warnings = counts_are_wrong || format.reduced ? expected : context_.opening.warnings;
    const bool repaired = settle_chunks(reader_, directory_, format, chunks_, warnings);
    for (const Chunk& chunk : chunks_) note_whole(chunk.offset + chunk.byte_count);
    if (unwrapped && !is_lsm_) {
      warnings.add("{}: its offsets wrap at 4 GiB, so page {} was found by the spacing of the rest",
                   reader_.path(), reader_.page());
    }
    // A table that wrapped, or lies where its own offset did, cannot be read again.
    return repaired || wrapped_.has_value();
  }

  /// Some writers start a page with a table of zeros, and fill that in after the pixels.
  void check_written() {
    const bool is_last = directory_.next == 0 || directory_.next >= reader_.size();
    if (is_last && scanned_.page_count > 0 && chunks_.back().is_sparse() && !leaves_out_chunks_ &&
        directory_.find(Tag::kGdalNoData) == nullptr) {
      fail(ErrorCode::kBadData, "{} is truncated: page {} is not all written", reader_.path(),
           reader_.page());
    }
    leaves_out_chunks_ |= std::ranges::any_of(chunks_, &Chunk::is_sparse);
  }

  void note_whole(std::int64_t end) { whole_end_ = std::max(whole_end_, end); }

  /// The first value that a cut removes starts at or before the cut. Those far beyond the end of
  /// an otherwise whole file are just a writer's mistakes.
  void note_values() {
    note_whole(directory_.offset + (reader_.big_tiff() ? 16 + 20 * std::ssize(directory_.entries)
                                                       : 6 + 12 * std::ssize(directory_.entries)));
    for (const Entry& entry : directory_.entries) {
      const std::int64_t end = entry.position + entry.count * entry.size;
      if (end <= reader_.size()) {
        note_whole(end);
      } else if (entry.position <= reader_.size() + kPaddingBytes &&
                 (!overhanging_ || entry.position > overhanging_->position)) {
        overhanging_ = entry;
      }
    }
    if (const Entry* children = reader_.find_whole(directory_, Tag::kSubDirectories)) {
      last_child_ = std::max(last_child_, reader_.integer(*children, children->count - 1));
    }
  }

  /// Tells a cut from a mistake in a tag that nothing here needs. Nothing whole follows a cut.
  void check_stray_values() {
    if (scanned_.damaged) return;
    if (salvages() || last_child_ <= reader_.size() + kPaddingBytes ||
        whole_end_ < reader_.size()) {
      reader_.require(last_child_, 2, "sub-images");
    }
    if (!overhanging_ || (overhanging_->position < whole_end_ && !salvages())) return;
    constexpr int kFirstPrivateTag = 32768;
    const int tag = static_cast<int>(overhanging_->tag);
    if (tag < kFirstPrivateTag || salvages()) {
      reader_.require(overhanging_->position, overhanging_->count * overhanging_->size, "tags");
    }
    context_.opening.warnings.add(
        "{}: its private tag {} runs past the end, so it may be truncated, but its pixels are "
        "whole",
        reader_.path(), tag);
  }

  void pick_frames() {
    const PageIndex& index = context_.index;
    std::vector<PageId> reduced;
    for (PageId id = scanned_.first_page; id < index.page_count(); ++id) {
      if (!index.page(id).lost)
        (index.format(id).reduced ? reduced : scanned_.frames).push_back(id);
    }
    if (scanned_.frames.empty()) {
      // With nothing that they could be reductions of, they are the frames.
      if (!scanned_.damaged) scanned_.frames = std::move(reduced);
      return;
    }
    for (const PageId id : reduced) {
      if (is_lsm_ || index.format(id).frame != index.format(scanned_.frames[0]).frame) continue;
      context_.opening.warnings.add(
          "{}: page {} is marked as reduced-resolution and was left out, although it is full-size",
          reader_.path(), index.page(id).number);
    }
  }

  Context& context_;
  ScannedFile& scanned_;
  Reader& reader_;
  Directory directory_;
  std::vector<Chunk> chunks_;
  bool is_lsm_ = false;
  std::int64_t previous_directory_ = 0;
  std::unordered_set<std::int64_t> visited_;
  std::optional<WrappedOffsets> wrapped_;
  std::optional<bool> names_tifffile_;
  bool leaves_out_chunks_ = false;
  /// Where the last directory, value or chunk that is whole ends.
  std::int64_t whole_end_ = 0;
  /// The last value that starts by the end of the file and runs past it.
  std::optional<Entry> overhanging_;
  std::int64_t last_child_ = 0;
};

}  // namespace

void Context::tolerate(const Error& error) {
  const bool is_damage =
      error.code() == ErrorCode::kBadData || error.code() == ErrorCode::kNotFound;
  if (is_damage && !opening.options.salvage) {
    // An error passes here once for each step that it ends.
    constexpr std::string_view kHint = "; --salvage keeps the whole frames";
    const std::string_view message = error.what();
    const bool helps = index.page_count() > 0 && !message.ends_with(kHint);
    throw Error(error.code(), fmt::format("{}{}", message, helps ? kHint : ""));
  }
  if (!is_damage) throw error;
  if (salvaged.empty()) salvaged = error.what();
}

ContextPart::ContextPart(const Context& whole, std::int64_t parts)
    : opening_(whole.opening.make_part(parts)),
      index_(opening_.files, opening_.limits, whole.index.room_for_chunks() / parts),
      context_{opening_, index_} {}

std::optional<PageId> ContextPart::append_to(Context& whole) {
  if (index_.pages_claimed() > whole.index.room_for_pages()) return std::nullopt;
  const PageId first = whole.index.page_count();
  whole.index.append(index_, whole.opening.files->count());
  whole.opening.append(opening_);
  if (whole.salvaged.empty()) whole.salvaged = context_.salvaged;
  return first;
}

std::optional<ScannedFile> scan_file(Context& context, std::int64_t file) {
  try {
    ScannedFile scanned{.file = file,
                        .reader = Reader(*context.opening.files, file, context.opening.limits),
                        .first_page = context.index.page_count()};
    Scanner(context, scanned).scan();
    return scanned;
  } catch (const Error& error) {
    context.tolerate(error);
    return std::nullopt;
  }
}

}  // namespace restride::tiff
