#include "formats/tiff/scan.h"

#include <algorithm>
#include <unordered_set>

#include "base/fail.h"

namespace restride::tiff {
namespace {

constexpr std::int64_t kClassicRange = std::int64_t{1} << 32;

class Scanner {
 public:
  Scanner(Context& context, ScannedFile& scanned)
      : context_(context), scanned_(scanned), reader_(scanned.reader) {}

  void scan() {
    // Once a directory is lost, so is the way to the rest.
    attempt([&] {
      for (std::int64_t offset = reader_.first_directory(); offset != 0; offset = directory_.next) {
        reader_.read_directory(offset, scanned_.page_count, directory_);
        check_for_loop(offset);
        if (scanned_.page_count == 0) {
          scanned_.first = directory_;
          is_lsm_ = directory_.find(Tag::kLsmInfo) != nullptr;
        }
        add_page();
      }
    });
    pick_frames();
    attempt([&] { scanned_.description = reader_.text(scanned_.first, Tag::kDescription); });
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

  void add_page() {
    Page page{.directory = directory_.offset,
              .file = static_cast<std::uint32_t>(scanned_.file),
              .number = static_cast<std::uint32_t>(scanned_.page_count)};
    const PageFormat format = read_format(reader_, directory_, is_lsm_);
    bool differs_from_file = false;
    page.lost = !attempt([&] { differs_from_file = read_table(format); });
    if (page.lost || !format.unsupported.empty()) chunks_.clear();
    context_.index.add(page, format, chunks_, differs_from_file);
    ++scanned_.page_count;
    attempt([&] { check_other_tags(); });
    if (format.ignored_predictor) {
      context_.opening.warnings.add("{}: page {} is uncompressed, so its predictor tag was ignored",
                                    reader_.path(), page.number);
    }
  }

  /// Returns whether the table differs from the file's.
  bool read_table(const PageFormat& format) {
    if (!format.unsupported.empty()) return false;
    read_chunks(reader_, directory_, 0, format.chunk_count(), chunks_);
    const bool may_wrap = !reader_.big_tiff() && reader_.size() > kClassicRange;
    if (may_wrap && !format.reduced) unwrap_offsets();
    Warnings expected;
    // LSM gives the sizes before compression.
    const bool counts_are_wrong = is_lsm_ && format.compressed();
    if (counts_are_wrong) {
      for (Chunk& chunk : chunks_) chunk.byte_count = 0;
    }
    Warnings& warnings = counts_are_wrong || format.reduced ? expected : context_.opening.warnings;
    return settle_chunks(reader_, directory_, format, chunks_, warnings) || wrapped_ > 0;
  }

  /// Past 4 GiB, 32-bit offsets start again from 0. Only LSM promises the order that undoes that.
  void unwrap_offsets() {
    for (Chunk& chunk : chunks_) {
      if (chunk.is_sparse()) continue;
      if (chunk.offset + kClassicRange / 2 < previous_chunk_) {
        if (!is_lsm_) reader_.fail_damaged("lies beyond the 4 GiB that classic TIFF can address");
        wrapped_ = std::min(wrapped_ + kClassicRange, Reader::kLargest / 2);
      }
      previous_chunk_ = chunk.offset;
      chunk.offset += wrapped_;
    }
  }

  /// The first value that a cut removes starts at or before the cut. Those far beyond the end of
  /// an otherwise whole file are just a writer's mistakes, in tags that nothing here needs.
  void check_other_tags() {
    for (const Entry& entry : directory_.entries) {
      if (entry.position <= reader_.size() + 16) {
        reader_.require(entry.position, entry.count * entry.size, "tags");
      }
    }
    if (const Entry* children = directory_.find(Tag::kSubDirectories)) {
      reader_.require(reader_.integer(*children, children->count - 1), 2, "sub-images");
    }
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
  std::int64_t previous_chunk_ = 0;
  std::int64_t wrapped_ = 0;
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
  if (index_.page_count() > whole.index.room_for_pages()) return std::nullopt;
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
