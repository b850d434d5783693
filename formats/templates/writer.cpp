#include "formats/templates/writer.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <optional>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/grid.h"
#include "formats/format.h"
#include "formats/templates/name_template.h"
#include "formats/templates/slicing.h"
#include "store/staged_set.h"

namespace restride {
namespace {

/// Every output of one command.
class OutputSet {
 public:
  explicit OutputSet(OutputOptions options) : options_(std::move(options)) {}

  const OutputOptions& options() const { return options_; }
  const NameTemplate& names() const { return *options_.names; }

  void begin() { staged_.emplace(options_, names().folder()); }

  /// The options of one output.
  OutputOptions member(std::int64_t series, const Dims& indices) const {
    OutputOptions member = options_;
    const std::string name = names().name(series, indices);
    member.path = names().folder() + name;
    member.names = nullptr;
    if (!image_names.empty()) member.image_name = image_names.at(series);
    member.member =
        std::make_shared<MemberFile>([this, name] { return staged_.value().place(name); });
    return member;
  }

  /// Series are added in the order of their names.
  void add(std::int64_t series, const Dims& extents) {
    series_.push_back({series, count_, extents});
    count_ += volume(extents);
  }

  void commit() {
    staged_.value().commit(count_, [&](std::int64_t number) {
      const Series& series = std::ranges::upper_bound(series_, number, {}, &Series::first)[-1];
      const Grid outputs = tiling(series.extents, Dims(series.extents.size(), 1));
      return names().name(series.number, outputs.box(number - series.first).origin);
    });
  }

  /// Leave to hold a file open between writes, which only a few outputs get.
  bool take_descriptor() {
    constexpr int kMostKeptOpen = 64;
    if (++kept_open_ <= kMostKeptOpen) return true;
    return_descriptor();
    return false;
  }
  void return_descriptor() { --kept_open_; }

  /// By series, if there are several.
  std::vector<std::string> image_names;

 private:
  struct Series {
    std::int64_t number;
    /// Of its first output.
    std::int64_t first;
    Dims extents;
  };

  OutputOptions options_;
  std::optional<StagedSet> staged_;
  std::vector<Series> series_;
  std::int64_t count_ = 0;
  std::atomic<int> kept_open_ = 0;
};

/// Floats go from 0 to 1.
DisplayWindow window_of_type(DType dtype) {
  const int bits = static_cast<int>(8 * size_of(dtype));
  const double lowest = kind_of(dtype) == 'i' ? -std::ldexp(1, bits - 1) : 0;
  const double highest = is_float(dtype) ? 1 : lowest + std::ldexp(1, bits) - 1;
  return {lowest, lowest, highest, highest};
}

/// The slices of one series. Each begins with its first block, and finishes with its last.
class SliceWriter final : public Sink {
 public:
  /// Without a series, it is alone in the set, which it then begins and commits.
  SliceWriter(std::shared_ptr<OutputSet> set, std::optional<std::int64_t> series)
      : set_(std::move(set)), series_(series) {}

  SinkNeeds needs(const ResultInfo& result, std::size_t) const override {
    const Slicing slicing(result, set_->names().axes());
    set_->names().check_distinct(0, slicing.extents());
    SinkNeeds whole = slicing.needs(needs_of_slice(slicing), set_->options().memory_bytes);
    whole.wants_windows &= can_wait_for_windows(slicing);
    return whole;
  }

  void begin(const ResultInfo& result) override {
    const Slicing& slicing = slicing_.emplace(result, set_->names().axes());
    own_needs_ = needs_of_slice(slicing);
    const ArrayInfo array = slicing.first_slice().arrays[0];
    const Dims shape = storage_shape(array);
    for (int level = 0; level <= std::ssize(own_needs_.level_units); ++level) {
      elements_ += volume(own_needs_.halving.of(shape, level));
    }
    waits_ = own_needs_.wants_windows && can_wait_for_windows(slicing);
    if (own_needs_.wants_windows && !waits_) {
      windows_.assign(own_needs_.channel_axis ? shape[*own_needs_.channel_axis] : 1,
                      window_of_type(array.dtype));
    }
    if (series_) return;
    set_->add(0, slicing.extents());
    set_->begin();
  }

  void write(const Block& block) override {
    const Box slices = slicing_.value().slices_in(block);
    Dims step(slices.extent.size(), 0);
    do {
      const Dims indices = slices.moved(step).origin;
      Slice& slice = enter(indices);
      leave(slice, slicing_->forward(block, indices, own_needs_, *slice.sink));
    } while (advance(step, slices.extent));
  }

  void set_windows(std::span<const DisplayWindow> windows) override {
    windows_.assign(windows.begin(), windows.end());
  }

  void finish(const Summary&) override {
    for (auto& [number, slice] : unfinished_) {
      if (slice.missing == 0) finish_slice(slice);
    }
    if (finished_ != volume(slicing_.value().extents())) {
      fail(ErrorCode::kInternal, "some outputs of {} are incomplete", set_->options().path);
    }
    unfinished_.clear();
    if (!series_) set_->commit();
  }

 private:
  struct Slice {
    std::mutex mutex;
    Dims indices;
    std::shared_ptr<MemberFile> file;
    std::unique_ptr<Sink> sink;
    std::exception_ptr failure;
    /// Elements, of all levels.
    std::int64_t missing = 0;
    int writers = 0;
    bool keeps_descriptor = false;
  };

  /// Windows come after the last block, and until then no slice can be let go.
  static bool can_wait_for_windows(const Slicing& slicing) {
    return volume(slicing.extents()) <= 4096;
  }

  SinkNeeds needs_of_slice(const Slicing& slicing) const {
    OutputOptions options = set_->options();
    options.names = nullptr;
    return options.format->make_sink(options)->needs(slicing.first_slice(), 0);
  }

  std::int64_t number_of(const Dims& indices) const {
    return dot(indices, dense_strides(slicing_.value().extents(), 1));
  }

  Slice& enter(const Dims& indices) {
    std::unique_lock listing(mutex_);
    Slice& slice = unfinished_[number_of(indices)];
    listing.unlock();
    const std::scoped_lock lock(slice.mutex);
    if (slice.failure) std::rethrow_exception(slice.failure);
    try {
      if (!slice.sink) begin_slice(slice, indices);
    } catch (...) {
      // Another attempt would find the file in its way, and report that instead.
      slice.failure = std::current_exception();
      throw;
    }
    slice.file->resume();
    ++slice.writers;
    return slice;
  }

  void begin_slice(Slice& slice, const Dims& indices) {
    const OutputOptions options = set_->member(series_.value_or(0), indices);
    slice.indices = indices;
    slice.file = options.member;
    slice.missing = elements_;
    slice.sink = options.format->make_sink(options);
    slice.sink->begin(slicing_.value().slice(indices));
  }

  void leave(Slice& slice, std::int64_t written) {
    std::unique_lock lock(slice.mutex);
    slice.missing -= written;
    if (--slice.writers > 0) return;
    if (slice.missing > 0) {
      slice.keeps_descriptor = slice.keeps_descriptor || set_->take_descriptor();
      if (!slice.keeps_descriptor) slice.file->pause();
      return;
    }
    if (slice.keeps_descriptor) set_->return_descriptor();
    if (waits_) return slice.file->pause();
    lock.unlock();
    finish_slice(slice);
    const std::scoped_lock listing(mutex_);
    unfinished_.erase(number_of(slice.indices));
  }

  void finish_slice(Slice& slice) {
    slice.file->resume();
    if (own_needs_.wants_windows) {
      slice.sink->set_windows(waits_ ? slicing_.value().windows(windows_, slice.indices)
                                     : std::span<const DisplayWindow>(windows_));
    }
    slice.sink->finish({.result = slicing_.value().slice(slice.indices)});
    slice.sink.reset();
    ++finished_;
  }

  std::shared_ptr<OutputSet> set_;
  std::optional<std::int64_t> series_;
  std::optional<Slicing> slicing_;
  SinkNeeds own_needs_;
  /// Of one slice, with all its levels.
  std::int64_t elements_ = 0;
  bool waits_ = false;
  std::vector<DisplayWindow> windows_;
  std::mutex mutex_;
  /// By number.
  std::map<std::int64_t, Slice> unfinished_;
  std::atomic<std::int64_t> finished_ = 0;
};

class TemplateCollection final : public Collection {
 public:
  TemplateCollection(const OutputOptions& options, const std::vector<Image>& images)
      : set_(std::make_shared<OutputSet>(options)) {
    const NameTemplate& names = set_->names();
    if (!names.has_series()) {
      fail(ErrorCode::kInvalidRequest, "with --series all, -o {} needs {{series}} too",
           options.path);
    }
    Dims longest(names.axes().size(), 1);
    for (const Image& image : images) {
      const Dims extents = longest.empty() ? Dims() : Slicing(image.result, names.axes()).extents();
      for (std::size_t at = 0; at < longest.size(); ++at) {
        longest[at] = std::max(longest[at], extents[at]);
      }
      names.check_distinct(image.series, longest);
      set_->add(image.series, extents);
      set_->image_names.push_back(image.name);
      series_.push_back(image.series);
    }
  }

  void begin() override { set_->begin(); }

  std::unique_ptr<Sink> make_sink(std::size_t image) override {
    if (!set_->names().axes().empty())
      return std::make_unique<SliceWriter>(set_, series_.at(image));
    return set_->options().format->make_sink(set_->member(series_.at(image), {}));
  }

  void commit() override { set_->commit(); }

 private:
  std::shared_ptr<OutputSet> set_;
  std::vector<std::int64_t> series_;
};

}  // namespace

std::unique_ptr<Sink> make_template_writer(const OutputOptions& options) {
  return std::make_unique<SliceWriter>(std::make_shared<OutputSet>(options), std::nullopt);
}

std::unique_ptr<Collection> make_template_collection(const OutputOptions& options,
                                                     const std::vector<Image>& images) {
  return std::make_unique<TemplateCollection>(options, images);
}

}  // namespace restride
