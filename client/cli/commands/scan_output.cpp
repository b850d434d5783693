#include "client/cli/commands/scan_output.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <numbers>

#include "array/summary.h"
#include "base/fail.h"
#include "base/text.h"
#include "client/cli/arguments/angles.h"
#include "client/cli/commands/swapped_references.h"
#include "formats/format.h"
#include "formats/hdf5/scan_writer.h"
#include "plan/ops/operations.h"
#include "plan/reference.h"
#include "store/reference_words.h"

namespace restride::cli {
namespace {

/// The indices that a selection takes from an axis of this size.
std::vector<std::int64_t> taken_by(const AxisSelection& selection, std::int64_t size) {
  ViewAxis axis{.size = size, .count = size};
  std::vector<std::int64_t> indices(apply_selection(selection, axis) ? axis.count : 0);
  for (std::int64_t at = 0; at < std::ssize(indices); ++at)
    indices[at] = axis.start + at * axis.step;
  return indices;
}

std::vector<double> all_angles(const Angles& angles, std::int64_t count, char axis) {
  if (std::ssize(angles.listed) == count) return angles.listed;
  if (!angles.listed.empty()) {
    fail(ErrorCode::kInvalidRequest,
         "--angles lists {} angles, but {} has {} projections, counted before --select",
         angles.listed.size(), axis, count);
  }
  std::vector<double> even(count);
  const double step = (angles.stop - angles.start) / static_cast<double>(count);
  for (std::int64_t at = 0; at < count; ++at)
    even[at] = static_cast<double>(at) * step + angles.start;
  return even;
}

/// What one command stores of one stack.
class ScanOutput {
 public:
  ScanOutput(Stack& stack, const Request& request, const OutputOptions& output)
      : stack_(stack), request_(request), output_(output) {
    if (output.names) {
      fail(ErrorCode::kInvalidRequest,
           "{} output is one file for a scan, so -o is no name template", output.format->name);
    }
    request_.order = {projection_axis(), 'Y', 'X'};
    for (const FrameSet set : output.scan.sets) {
      scan_.parts.push_back({set, describe(set, request_)});
    }
    scan_.angles = selected_angles();
    scan_.sample_name = printable(std::filesystem::path(output.path).stem().string());
    file_ = make_scan_writer(output, scan_);
  }
  ScanOutput(const ScanOutput&) = delete;
  ScanOutput& operator=(const ScanOutput&) = delete;
  ~ScanOutput() { stack_.uncorrected.reset(); }

  Summary dry_run() {
    return for_each_part(
        [&](Sink& sink, std::size_t) { return stack_.dry_run(request_, sink, output_); });
  }

  Summary write(const CallOptions& call) {
    const auto start = std::chrono::steady_clock::now();
    double frames = 0;
    for (const Scan::Part& part : scan_.parts) frames += static_cast<double>(part.frames());
    double done = 0;
    file_->begin();
    const bool seem_swapped = stores(FrameSet::kDark) && stores(FrameSet::kFlat) &&
                              are_darks_brighter(stack_, request_, output_, call);
    Summary all = for_each_part([&](Sink& sink, std::size_t part) {
      const double share = static_cast<double>(scan_.parts[part].frames()) / frames;
      const double before = std::exchange(done, done + share);
      const auto advance = [&](double own) {
        if (call.on_progress) call.on_progress(std::min(before + own * share, 1.0));
      };
      return stack_.write(request_, sink, output_, {call.check_cancelled, advance});
    });
    if (seem_swapped)
      all.warnings.emplace_back("--dark is brighter than --flat: are they swapped?");
    call.check_cancelled();
    file_->commit();
    all.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return all;
  }

 private:
  bool stores(FrameSet set) const { return std::ranges::count(output_.scan.sets, set) > 0; }

  ArrayInfo describe(FrameSet set, const Request& request) {
    stack_.uncorrected = set;
    return stack_.describe(request).result.arrays.at(0);
  }

  char projection_axis() {
    const ArrayInfo array = describe(FrameSet::kStack, request_);
    std::string others = array.axes;
    std::erase_if(others, [](char axis) { return axis == 'Y' || axis == 'X'; });
    if (array.axes.size() != 3 || others.size() != 1 || is_matched(others[0], 2)) {
      fail(ErrorCode::kInvalidRequest,
           "{} output holds projections with a Y and an X, but the result is {}: --select takes "
           "one index of any further axis, as in C=0, and keeps an axis by a range, as in Y=5:6",
           output_.format->name, format_axes(array.axes, array.shape));
    }
    return others[0];
  }

  /// Which indices of the projections' axis are the input's own darks and flats.
  std::vector<bool> reference_frames(char axis) {
    Request whole = request_;
    whole.order.clear();
    for (AxisSelection& each : whole.select) each = {.axis = each.axis};
    const ArrayInfo array = describe(FrameSet::kStack, whole);
    const std::size_t at = array.axes.find(axis);
    std::vector<bool> is_reference(array.shape[at]);
    // A range counts along the first axis.
    if (volume(std::span(array.shape).first(at)) > 1) return is_reference;
    for (const AxisSelection& range : output_.scan.own_frames) {
      for (const std::int64_t index : taken_by(range, array.shape[at])) is_reference[index] = true;
    }
    return is_reference;
  }

  std::vector<double> selected_angles() {
    const char axis = request_.order[0];
    const std::vector<bool> is_reference = reference_frames(axis);
    const auto selection = std::ranges::find(request_.select, axis, &AxisSelection::axis);
    const std::vector<std::int64_t> indices =
        taken_by(selection != request_.select.end() ? *selection : AxisSelection(),
                 std::ssize(is_reference));
    for (const std::int64_t index : indices) {
      if (!is_reference[index]) continue;
      fail(ErrorCode::kInvalidRequest,
           "frame {0} would be stored both as a dark or flat and as a projection: take the "
           "projections with --select {1}=START:STOP",
           index, axis);
    }
    // Readers weigh the two flats by a projection's place among those that are stored.
    const bool has_flat_after = stores(FrameSet::kFlatAfter);
    if (has_flat_after && !std::ranges::is_sorted(indices)) {
      fail(ErrorCode::kInvalidRequest,
           "--flat-after is stored after the last projection, so --select cannot reverse {}", axis);
    }
    moves_flat_weights_ = has_flat_after && indices.size() < is_reference.size();
    // A motor's log has a line for the darks and flats too.
    std::vector<double> by_frame = output_.scan.angles.listed;
    if (by_frame.size() != is_reference.size()) {
      const std::vector<double> angles =
          all_angles(output_.scan.angles, std::ranges::count(is_reference, false), axis);
      by_frame.clear();
      auto next = angles.begin();
      for (const bool is_skipped : is_reference) by_frame.push_back(is_skipped ? 0 : *next++);
    }
    std::vector<double> selected(indices.size());
    std::ranges::transform(indices, selected.begin(),
                           [&](std::int64_t at) { return by_frame[at]; });
    return selected;
  }

  template <typename Work>
  Summary for_each_part(Work work) {
    constexpr std::array kNames{"stack", "dark", "flat", "flat after"};
    std::vector<Summary> summaries;
    for (std::size_t part = 0; part < scan_.parts.size(); ++part) {
      const FrameSet set = stack_.uncorrected.emplace(scan_.parts[part].set);
      Summary& summary = summaries.emplace_back(work(*file_->make_sink(part), part));
      for (PassInfo& pass : summary.passes) {
        if (pass.input == kNames[0]) pass.input = kNames.at(static_cast<std::size_t>(set));
      }
      if (set == FrameSet::kStack)
        std::rotate(summaries.begin(), summaries.end() - 1, summaries.end());
    }
    Summary all = combined(summaries);
    warn_of_radians(all.warnings);
    if (stores(FrameSet::kFlatAfter) && output_.format->name == "dxchange") {
      all.warnings.emplace_back(
          "DXchange holds one set of flats, so a reader averages --flat and --flat-after together: "
          "NXtomo keeps them apart");
    } else if (moves_flat_weights_) {
      all.warnings.emplace_back(
          "--select leaves out frames, so a reader of this file weighs --flat and "
          "--flat-after along the rest alone");
    }
    return all;
  }

  void warn_of_radians(std::vector<std::string>& warnings) const {
    const Angles& given = output_.scan.angles;
    const auto [low, high] = std::ranges::minmax(
        given.listed.empty() ? std::vector{given.start, given.stop} : given.listed);
    if (low == high || high - low > 2.01 * std::numbers::pi) return;
    warnings.push_back(fmt::format(
        "--angles spans only {:.3g} degrees: if those are radians, convert them", high - low));
  }

  Stack& stack_;
  Request request_;
  const OutputOptions& output_;
  Scan scan_;
  bool moves_flat_weights_ = false;
  std::unique_ptr<Collection> file_;
};

void check_scan_flags(const Invocation& invocation, std::string_view format) {
  for (const char* flag : {"--reference-mode", "--air", "--clip", "--minus-log", "--bin-first",
                           "--project", "--rescale", "--order"}) {
    if (!invocation.result_flags.contains(flag)) continue;
    fail(ErrorCode::kInvalidRequest,
         "{} does not work with {} output, which holds uncorrected frames in the order taken", flag,
         format);
  }
  const Request& request = invocation.request;
  if (request.pack != Packing::kDense) {
    fail(ErrorCode::kInvalidRequest, "--pack does not work with {} output", format);
  }
  for (const AxisSize& bin : request.bin) {
    if (bin.axis == 'Y' || bin.axis == 'X') continue;
    fail(ErrorCode::kInvalidRequest, "--bin {} does not work with {} output: bin only Y and X",
         bin.axis, format);
  }
  if (invocation.angles.empty()) {
    fail(ErrorCode::kInvalidRequest, "{} output needs --angles, such as 0:180 or a file", format);
  }
  if (names_scan({invocation.angles}) && invocation.batch.scan_inputs.empty()) {
    fail(ErrorCode::kInvalidRequest, "{{}} in --angles needs batch --input");
  }
  if (!invocation.flat_after.empty() && invocation.flat.empty()) {
    fail(ErrorCode::kInvalidRequest, "--flat-after needs --flat");
  }
}

}  // namespace

ScanOptions scan_options(const Invocation& invocation, const Format& format) {
  if (format.scan_layout == nullptr) {
    if (invocation.angles.empty()) return {};
    fail(ErrorCode::kInvalidRequest,
         "--angles does not work with {} output, only with --format dxchange or nxtomo",
         format.name);
  }
  check_scan_flags(invocation, format.name);
  ScanOptions options = invocation.output.scan;
  const auto add = [&](FrameSet set, const char* flag, const std::vector<std::string>& names) {
    if (names.empty()) return;
    options.sets.push_back(set);
    if (is_frame_range(names[0])) options.own_frames.push_back(parse_frame_range(flag, names[0]));
  };
  add(FrameSet::kDark, "--dark", invocation.dark);
  add(FrameSet::kFlat, "--flat", invocation.flat);
  options.sets.push_back(FrameSet::kStack);
  add(FrameSet::kFlatAfter, "--flat-after", invocation.flat_after);
  return options;
}

Angles angles_of(const Invocation& invocation, const std::string& scan) {
  if (scan.empty() || !names_scan({invocation.angles})) return invocation.output.scan.angles;
  return read_angles(in_scan({invocation.angles}, scan)[0]);
}

Summary dry_run_scan(Stack& stack, const Request& request, const OutputOptions& output) {
  return ScanOutput(stack, request, output).dry_run();
}

Summary write_scan(Stack& stack, const Request& request, const OutputOptions& output,
                   const CallOptions& call) {
  return ScanOutput(stack, request, output).write(call);
}

}  // namespace restride::cli
