// OME-TIFF: XML maps each plane of each image to a page of one of the set's files.

#include "formats/tiff/dialects/ome.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "formats/read_ahead.h"

namespace restride::tiff {
namespace {

struct PageRange {
  PageId first = 0;
  std::int64_t count = 0;
};

/// The pages of one of a set's files.
struct Member {
  PageRange range;
  std::vector<PageId> frames;
};

Member member_of(const ScannedFile& file) {
  return {{file.first_page, file.page_count}, file.frames};
}

Member scan_member(Context& context, const std::string& path) {
  const auto file = scan_file(context, context.opening.files->add(path));
  return file ? member_of(*file) : Member();
}

std::vector<Member> scan_members(Context& context, const std::vector<std::string>& paths) {
  using Part = std::pair<std::unique_ptr<ContextPart>, Member>;
  ReadAhead<Part> ahead(*context.opening.files->store(), paths.size(),
                        [&](std::size_t index, std::int64_t parts) {
                          auto part = std::make_unique<ContextPart>(context, parts);
                          Member member = scan_member(part->context(), paths[index]);
                          return Part(std::move(part), std::move(member));
                        });
  std::vector<Member> members;
  for (std::size_t index = 0; index < paths.size(); ++index) {
    std::optional<Part> part = ahead.take(index);
    const std::optional<PageId> first = part ? part->first->append_to(context) : std::nullopt;
    if (!part || !first) {
      members.push_back(scan_member(context, paths[index]));
      continue;
    }
    Member& member = members.emplace_back(std::move(part->second));
    member.range.first += *first;
    for (PageId& id : member.frames) id += *first;
  }
  return members;
}

class PlaneMapper {
 public:
  PlaneMapper(Context& context, const OmeSet& set, const ScannedFile* opened)
      : context_(context),
        set_(set),
        first_page_(opened != nullptr ? opened->first_page : context.index.page_count()) {
    if (set.missing) context.tolerate(*set.missing);
    std::map<std::string_view, PageRange> scanned{{"", {}}};
    if (opened != nullptr) scanned[opened->path()] = note(member_of(*opened));
    std::vector<std::string> others;
    for (const std::string& path : set.paths) {
      if (scanned.try_emplace(path).second) others.push_back(path);
    }
    const std::vector<Member> members = scan_members(context, others);
    for (std::size_t at = 0; at < others.size(); ++at) scanned.at(others[at]) = note(members[at]);
    for (const std::string& path : set.paths) ranges_.push_back(scanned.at(path));
    // So that the version follows the metadata too.
    if (!scanned.contains(set.metadata_path)) context.opening.files->add(set.metadata_path);
    used_.resize(context.index.page_count() - first_page_);
  }

  const std::vector<PageId>& frames() const { return frames_; }

  /// Nothing if the document does not account for the pages.
  std::optional<std::vector<PageSeries>> map_images() {
    std::vector<PageSeries> images;
    for (const OmeImage& image : set_.document.images) {
      std::optional<PageSeries> series = map_image(image);
      if (!series) return std::nullopt;
      if (!series->pages.empty()) images.push_back(std::move(*series));
    }
    if (!std::ranges::all_of(frames_, [&](PageId id) { return used_[id - first_page_]; })) {
      return std::nullopt;
    }
    if (shortfall_) context_.tolerate(*shortfall_);
    return images;
  }

 private:
  PageRange note(const Member& member) {
    frames_.insert(frames_.end(), member.frames.begin(), member.frames.end());
    return member.range;
  }

  /// The image's shape in pages: the samples of a pixel count as channels, but share a page.
  std::vector<std::int64_t> shape_in_pages(const OmeImage& image) const {
    std::vector<std::int64_t> shape = image.shape;
    for (const OmeRun& run : image.runs) {
      const PageRange& range = ranges_[run.file];
      if (run.first_page < 0 || run.first_page >= range.count) continue;
      const std::int64_t samples =
          context_.index.format(range.first + run.first_page).frame.samples;
      std::int64_t& channels = shape[image.axes.find('C')];
      if (channels % samples == 0) channels /= samples;
      break;
    }
    return shape;
  }

  /// Appends the planes and pages of a run. False if it is out of range or takes a page again.
  bool place(const OmeRun& run, const std::vector<std::int64_t>& shape,
             std::vector<std::pair<std::int64_t, PageId>>& planes) {
    std::int64_t plane = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (run.start[axis] < 0 || run.start[axis] >= shape[axis] || run.first_page < 0) return false;
      plane = plane * shape[axis] + run.start[axis];
    }
    const PageRange& range = ranges_[run.file];
    const std::int64_t count =
        std::min({run.count.value_or(range.count), range.count - run.first_page,
                  count_frames(shape) - plane});
    for (std::int64_t step = 0; step < count; ++step) {
      const auto id = static_cast<PageId>(range.first + run.first_page + step);
      if (used_[id - first_page_]) return false;
      used_[id - first_page_] = true;
      if (!context_.index.page(id).lost) planes.emplace_back(plane + step, id);
    }
    return true;
  }

  std::optional<PageSeries> map_image(const OmeImage& image) {
    PageSeries series{image.name, image.axes, shape_in_pages(image), {}, image.pixel_sizes};
    std::vector<std::pair<std::int64_t, PageId>> planes;
    for (const OmeRun& run : image.runs) {
      if (!place(run, series.shape, planes)) return std::nullopt;
    }
    std::sort(planes.begin(), planes.end());
    for (std::size_t at = 0; at < planes.size(); ++at) {
      const FrameType& frame = context_.index.format(planes[at].second).frame;
      if (frame.width != image.width || frame.height != image.height ||
          frame != context_.index.format(planes[0].second).frame ||
          (at > 0 && planes[at].first == planes[at - 1].first)) {
        return std::nullopt;
      }
      series.pages.push_back(planes[at].second);
    }
    const std::int64_t planned = count_frames(series.shape);
    if (std::ssize(planes) < planned && !shortfall_) {
      shortfall_ =
          Error(ErrorCode::kBadData,
                fmt::format("{} is truncated or incomplete: its OME metadata gives {} planes "
                            "for image {}, and {} are stored",
                            set_.metadata_path, planned, &image - set_.document.images.data(),
                            planes.size()));
    }
    return series;
  }

  Context& context_;
  const OmeSet& set_;
  PageId first_page_;
  /// Parallel to the set's paths.
  std::vector<PageRange> ranges_;
  std::vector<PageId> frames_;
  std::vector<bool> used_;
  std::optional<Error> shortfall_;
};

}  // namespace

std::optional<FileStack> read_ome(Context& context, const OmeSet& set, ScannedFile* opened) {
  PlaneMapper mapper(context, set, opened);
  if (auto images = mapper.map_images()) return FileStack{"ome", std::move(*images)};
  if (opened != nullptr && mapper.frames().size() == opened->frames.size()) return std::nullopt;
  context.opening.warnings.add(
      "{}: its OME metadata does not account for the {} pages of its set, so they form I",
      set.metadata_path, mapper.frames().size());
  return FileStack{.dialect = "ome", .loose = mapper.frames()};
}

}  // namespace restride::tiff
