#include "client/cli/routes/route.h"

#include <algorithm>
#include <mutex>

#include "base/parallel.h"
#include "client/cli/commands/scan_output.h"
#include "formats/format.h"
#include "formats/open_output.h"
#include "store/reference_words.h"

namespace restride::cli {

int jobs_in_flight(const OutputOptions& limits, bool on_daemon) {
  constexpr int kMostEmbedded = 32;
  constexpr int kMostOnDaemon = 8;
  constexpr std::int64_t kBytesPerJob = 16 << 20;
  const std::int64_t wanted =
      std::min<std::int64_t>({2 * limits.threads, on_daemon ? kMostOnDaemon : kMostEmbedded,
                              limits.memory_bytes / kBytesPerJob});
  return std::max(static_cast<int>(wanted), 1);
}

std::vector<StackInfo> Route::references(const ReferenceNames& names) const {
  const auto is_word = [&](const std::string& name) {
    if (!is_reference_word(name)) return false;
    const std::optional<FileStatus> status = files().statuses({&name, 1})[0];
    return !status || status->kind == FileStatus::Kind::kMissing;
  };
  std::vector<StackInfo> infos;
  for (const std::vector<std::string>& paths : names) {
    const bool has_files = !paths.empty() && std::ranges::none_of(paths, is_word);
    infos.push_back(has_files ? inspect_reference(paths) : StackInfo{});
  }
  // The batch records of release 0.1.0 count two.
  if (names.back().empty()) infos.pop_back();
  return infos;
}

const std::vector<StackInfo>& Route::references() const {
  return shared_references_.get([&] { return references(reference_names(invocation_, "")); });
}

Summary Stack::dry_run(const Request& request, const OutputOptions& output) {
  if (output.format->scan_layout != nullptr) return dry_run_scan(*this, request, output);
  return dry_run(request, *make_sink(output), output);
}

Summary Stack::write(const Request& request, const OutputOptions& output, const CallOptions& call) {
  if (output.format->scan_layout != nullptr) return write_scan(*this, request, output, call);
  OutputOptions named = output;
  if (output.format->make_collection != nullptr && request.pack == Packing::kDense) {
    const std::vector<SeriesInfo>& all = take_all_series(request);
    const auto chosen = static_cast<std::size_t>(request.read.series.value_or(0));
    if (chosen < all.size()) named.image_name = all[chosen].name;
  }
  return write(request, *make_sink(named), output, call);
}

std::vector<Summary> Stack::write_each(const Request& request, std::span<const Image> images,
                                       Collection& collection, const OutputOptions& output,
                                       const CallOptions& call) {
  const int jobs =
      std::min(jobs_in_flight(output, is_on_daemon()), static_cast<int>(images.size()));
  OutputOptions share = output;
  share.memory_bytes /= jobs;
  std::vector<Summary> summaries(images.size());
  std::mutex mutex;
  double done = 0;
  for_each_index(images.size(), jobs, [&](std::size_t index) {
    double counted = 0;
    const auto advance = [&](double own) {
      const std::lock_guard lock(mutex);
      done += own - std::exchange(counted, own);
      if (call.on_progress)
        call.on_progress(std::min(done / static_cast<double>(images.size()), 1.0));
    };
    summaries[index] = write(for_series(request, images[index].series),
                             *collection.make_sink(index), share, {call.check_cancelled, advance});
  });
  return summaries;
}

}  // namespace restride::cli
