#include <algorithm>
#include <set>

#include "base/fail.h"
#include "formats/numbering.h"
#include "formats/opening.h"
#include "formats/tiff/combine.h"
#include "formats/tiff/dialects/ome.h"

namespace restride {
namespace tiff {
namespace {

/// Reads each input in its own dialect, and each multi-file set once.
class SequenceReader {
 public:
  explicit SequenceReader(Context& context) : context_(context), opening_(context.opening) {}

  std::vector<FileStack> read(std::vector<std::string>& used) && {
    for (std::size_t input = 0; input < opening_.inputs.files.size(); ++input) {
      const std::string& path = opening_.inputs.files[input];
      if (in_a_set(path)) continue;
      const std::size_t listed = used_.size();
      read_input(path, opening_.open(input));
      if (used_.size() == listed) used_.push_back(path);
    }
    for (std::vector<std::string>& folder : opening_.inputs.folders) {
      // A set's metadata says what belongs to it, whatever the names.
      std::erase_if(folder, [&](const std::string& path) { return in_a_set(path); });
      if (!opening_.options.allow_gaps) check_numbering(folder);
    }
    used = std::move(used_);
    return std::move(stacks_);
  }

 private:
  bool in_a_set(const std::string& path) const {
    return !set_members_.empty() && set_members_.contains(normal_path(path));
  }

  void read_input(const std::string& path, std::int64_t file) {
    if (is_companion_name(path)) {
      const auto& files = opening_.files->store();
      auto stack =
          read_set(path, read_ome_text(files, path, opening_.limits, Reader::kLargest), nullptr);
      if (!stack)
        fail(ErrorCode::kBadData, "{} is not a TIFF file, nor OME-XML that names any", path);
      keep(std::move(*stack));
      return;
    }
    std::optional<ScannedFile> scanned = scan_file(context_, file);
    if (!scanned || scanned->frames.empty()) return;
    try {
      keep(read_dialect(*scanned));
    } catch (const Error& error) {
      context_.tolerate(error);
      keep({.loose = scanned->frames});
    }
  }

  void keep(FileStack stack) {
    if (!stack.series.empty() || !stack.loose.empty()) stacks_.push_back(std::move(stack));
  }

  FileStack read_dialect(ScannedFile& file) {
    if (is_ome_xml(file.description)) {
      if (auto stack = read_set(file.path(), std::exchange(file.description, {}), &file)) {
        return std::move(*stack);
      }
      if (auto stack = read_micromanager(context_, file)) return std::move(*stack);
      opening_.warnings.add(
          "{}: its OME metadata does not account for its {} pages, so they form I", file.path(),
          file.frames.size());
      return plain_stack(file, "ome");
    }
    // A description is rewritten with the pages, where private tags may be copied from a source.
    for (const auto read : {read_micromanager, read_imagej, read_restride, read_shaped, read_lsm,
                            read_stk, read_scanimage}) {
      if (auto stack = read(context_, file)) return std::move(*stack);
    }
    if (file.damaged) add_frames_before_next_directory(context_, file);
    return plain_stack(file, "tiff");
  }

  std::optional<FileStack> read_set(const std::string& path, std::string xml, ScannedFile* opened) {
    const auto set = find_ome_set(opening_.files->store(), path, std::move(xml), opening_.limits);
    if (!set) return std::nullopt;
    std::vector<std::string> members = set->all_paths();
    if (std::ranges::find(members, path) == members.end()) {
      // Its pages are not among those that the document places.
      if (set->missing) context_.tolerate(*set->missing);
      return std::nullopt;
    }
    if (members.size() > 1) {
      for (std::string& member : members) {
        if (!set_members_.insert(normal_path(member)).second) {
          fail(ErrorCode::kAmbiguousInput,
               "{} is outside the OME set that {} belongs to, yet its metadata names that file",
               path, member);
        }
        used_.push_back(std::move(member));
      }
    }
    return read_ome(context_, *set, opened);
  }

  Context& context_;
  Opening& opening_;
  std::vector<FileStack> stacks_;
  std::vector<std::string> used_;
  std::set<std::string> set_members_;
};

}  // namespace
}  // namespace tiff

Dataset open_tiffs(Opening& opening) {
  const auto index = std::make_shared<tiff::PageIndex>(opening.files, opening.limits);
  tiff::Context context{opening, *index};
  Dataset dataset;
  std::vector<tiff::FileStack> stacks = tiff::SequenceReader(context).read(dataset.info.files);
  if (stacks.empty()) {
    fail(ErrorCode::kBadData, "there is no whole frame to salvage: {}", context.salvaged);
  }
  dataset.info.dialect = stacks[0].dialect;
  tiff::Combined combined = tiff::combine(context, std::move(stacks));
  dataset.items = std::move(combined.items);

  const auto decoder = std::make_shared<tiff::LibtiffDecoder>(index);
  std::size_t frames = 0;
  for (tiff::PageSeries& series : combined.series) {
    // What cannot be read in one series does not stand in the way of another.
    if (combined.series.size() == 1 || opening.options.series == std::ssize(dataset.series)) {
      for (const tiff::PageId page : series.pages) tiff::check_supported(*index, page);
    }
    frames += series.pages.size();
    dataset.series.push_back(tiff::make_source(index, decoder, std::move(series)));
    dataset.info.series.push_back(dataset.series.back()->info());
  }
  if (!context.salvaged.empty()) {
    opening.warnings.add("salvaged {} whole frames along I: {}", frames, context.salvaged);
  }
  return dataset;
}

std::vector<std::string> stack_files(const std::shared_ptr<const Store>& files,
                                     const std::string& path, const InputLimits& limits) {
  try {
    std::string xml = tiff::read_ome_text(files, path, limits, tiff::Reader::kLargest);
    if (!tiff::is_ome_xml(xml)) return {path};
    const auto set = tiff::find_ome_set(files, path, std::move(xml), limits);
    std::vector<std::string> members = set ? set->all_paths() : std::vector<std::string>();
    return std::ranges::find(members, path) == members.end() ? std::vector{path} : members;
  } catch (const Error&) {
    return {path};
  }
}

}  // namespace restride
