#include <atomic>
#include <cerrno>
#include <filesystem>
#include <set>
#include <unordered_map>

#include "base/fail.h"
#include "base/parallel.h"
#include "base/text.h"
#include "client/cli/batch/batch_plan.h"
#include "client/cli/batch/batch_record.h"
#include "client/cli/batch/batch_shard.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/scan_output.h"
#include "client/cli/commands/target.h"
#include "client/cli/routes/lazy.h"
#include "client/cli/terminal/console.h"
#include "client/cli/terminal/interrupt.h"
#include "client/cli/terminal/json_report.h"
#include "client/cli/terminal/progress.h"
#include "formats/open_output.h"
#include "formats/templates/name_template.h"
#include "plan/implied_auto.h"
#include "store/staged_output.h"
#include "store/url.h"
#include "store/version.h"

namespace restride::cli {
namespace {

using Status = BatchOutcome::Status;

/// One for a stack or, with `--series all`, for each of its series.
using Outcomes = std::vector<BatchOutcome>;

constexpr double kLongBatchSeconds = 10;

const Format& batch_format(const Invocation& invocation) {
  if (invocation.output.format != nullptr) return *invocation.output.format;
  const Packing pack = invocation.request.pack;
  return format_named(pack == Packing::kRagged || pack == Packing::kCsr ? "npz" : "npy");
}

/// For Zarr and TIFF, the ".ome" in the stem of `a.ome.tif` is part of the extension.
std::string output_name(std::string_view stem, const Format& format,
                        std::optional<std::int64_t> series = std::nullopt) {
  const std::string_view extension =
      variant_for_path(format, fmt::format("{}{}", stem, format.extensions[0])).extensions[0];
  const std::string_view infix = extension.substr(0, extension.rfind('.'));
  if (stem.ends_with(infix)) stem.remove_suffix(infix.size());
  return fmt::format("{}{}{}", stem, series ? fmt::format("_s{}", *series) : "", extension);
}

void make_folder(const std::filesystem::path& folder) {
  if (is_url(folder.native())) return;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorCode::kIo, "cannot create {}: {}", folder.string(), error.message());
}

/// By its text, since the failure may be a daemon's or a library's.
bool is_disk_full(const std::exception& failure) {
  const std::string_view message = failure.what();
  return std::ranges::any_of(std::array{ENOSPC, EDQUOT}, [&](int number) {
    return message.find(": " + std::generic_category().message(number)) != std::string_view::npos;
  });
}

void print_failure(const BatchOutcome& outcome) {
  print_error(fmt::format("failed: {}: {}", outcome.input, outcome.error));
}

struct OpenedItem {
  std::unique_ptr<Stack> stack;
  std::optional<Recipe> recipe;
  std::string released_recipe;
  std::size_t series_count = 1;
  Angles angles;
};

class Batch {
 public:
  Batch(const Invocation& invocation, const Route& route)
      : invocation_(invocation),
        route_(route),
        folder_(output_path(invocation)),
        format_(batch_format(invocation)),
        record_(folder_, invocation.output.sync),
        progress_(invocation.quiet || invocation.dry_run, [this] { return total_bytes_.load(); }) {}

  int run() {
    if (is_stream(folder_)) fail(ErrorCode::kInvalidRequest, "batch writes into a folder");
    if (NameTemplate(folder_ / "_").is_unmistakable()) {
      fail(ErrorCode::kInvalidRequest,
           "batch writes one output for each stack, and -o is their folder: a name template such "
           "as {} is for convert",
           folder_.string());
    }
    make_target(invocation_, folder_, format_);
    items_ = find_stacks(invocation_, route_.files());
    settle_shard(items_, invocation_, route_, stacks_in_flight());
    refuse_clashes(items_);
    const ReadOptions& read = invocation_.request.read;
    if ((read.auto_axes || !read.pattern.empty()) && !invocation_.batch.per_folder &&
        std::ranges::count_if(items_, &BatchItem::is_lone_file) > 1) {
      print_warnings(
          std::array{std::string("each file is a stack of its own; where several make one "
                                 "acquisition, use --per-folder")});
    }
    std::erase_if(items_, [](const BatchItem& item) { return !item.is_ours; });
    std::vector<Outcomes> by_item;
    for (const BatchItem& item : items_) {
      total_bytes_ += item.bytes;
      by_item.push_back({{.input = item.input,
                          .output = item.stem.empty() ? "" : (folder_ / name_for(item)).string()}});
    }
    if (invocation_.batch.resume) record_.load();
    if (!invocation_.dry_run) make_folder(folder_);
    catch_interrupts();
    for_each_index(items_.size(), stacks_in_flight(),
                   [&](std::size_t index) { process(items_[index], by_item[index]); });
    for (Outcomes& outcomes : by_item) std::ranges::move(outcomes, std::back_inserter(outcomes_));
    return report();
  }

 private:
  std::string name_for(const BatchItem& item) const { return output_name(item.stem, format_); }

  int stacks_in_flight() const {
    const int given = invocation_.batch.jobs;
    return given > 0 ? given : jobs_in_flight(invocation_.output, invocation_.uses_server);
  }

  void refuse_clashes(std::span<const BatchItem> items) {
    ProtectedFiles& inputs = inputs_.emplace(route_);
    // A folder that is yet to be made holds no input.
    const bool folder_exists = is_url(folder_.native()) || std::filesystem::exists(folder_);
    for (const BatchItem& item : items) {
      if (folder_exists) inputs.add(item.files);
    }
    std::unordered_map<std::string, const BatchItem*> owners;
    for (const BatchItem& item : items) {
      if (item.stem.empty()) continue;
      const std::string output = folder_ / name_for(item);
      if (const auto [owner, is_new] = owners.emplace(output, &item); !is_new) {
        fail(ErrorCode::kInvalidRequest, "{} and {} would both be written to {}",
             owner->second->input, item.input, output);
      }
      if (folder_exists && !invocation_.all_series) inputs.check(output);
    }
  }

  /// Records what `work` throws.
  void attempt(BatchOutcome& outcome, const std::function<void()>& work) {
    if (stopped_ || is_interrupted()) return;
    try {
      work();
    } catch (const std::exception& failure) {
      if (is_interrupted()) return;
      outcome.status = Status::kFailed;
      outcome.error = failure.what();
      // The summary of a long batch may be hours away, or never come.
      if (progress_.seconds() > kLongBatchSeconds) print_failure(outcome);
      if (is_disk_full(failure)) is_full_ = true;
      if (is_full_ || ends_the_batch(failure)) stopped_ = true;
    }
  }

  void process(const BatchItem& item, Outcomes& outcomes) {
    if (stopped_ || is_interrupted()) return;
    std::int64_t counted_bytes = 0;
    const auto advance = [&](double share) {
      const auto bytes = static_cast<std::int64_t>(share * static_cast<double>(item.bytes));
      const std::int64_t done = done_bytes_ += bytes - std::exchange(counted_bytes, bytes);
      progress_.update(static_cast<double>(done) / static_cast<double>(total_bytes_ + 1),
                       fmt::format("{}/{} stacks", done_stacks_.load(), items_.size()));
    };
    std::optional<OpenedItem> opened;
    attempt(outcomes[0], [&] { opened = open(item); });
    if (opened && invocation_.all_series) outcomes.resize(opened->series_count, outcomes[0]);
    for (std::size_t index = 0; opened && index < outcomes.size(); ++index) {
      const auto on_progress = [&](double share) {
        advance((static_cast<double>(index) + share) / static_cast<double>(outcomes.size()));
      };
      const auto series =
          invocation_.all_series ? std::optional<std::int64_t>(index) : std::nullopt;
      const std::string name = output_name(item.stem, format_, series);
      outcomes[index].output = folder_ / name;
      attempt(outcomes[index], [&] {
        convert(*opened, series, name, outcomes[index], {check_interrupted, on_progress});
      });
    }
    if (is_interrupted()) return;
    ++done_stacks_;
    if (count_of(outcomes, Status::kConverted) > 0) {
      advance(1);
    } else {
      // It took no time, so it must not count towards the rate.
      done_bytes_ -= counted_bytes;
      total_bytes_ -= item.bytes;
    }
    std::set<std::string> said;
    for (BatchOutcome& outcome : outcomes) {
      if (outcome.status != Status::kConverted && !invocation_.dry_run && !item.stem.empty()) {
        StagedOutput::clear_leftovers(outcome.output);
      }
      if (!outcome.summary) continue;
      if (!item.warning.empty()) outcome.summary->warnings.push_back(item.warning);
      for (const std::string& warning : outcome.summary->warnings) {
        if (said.insert(warning).second)
          print_warnings(std::array{fmt::format("{}: {}", item.input, warning)});
      }
    }
  }

  /// Nothing if the files are changing, so that the next run converts them again.
  std::optional<Recipe> recipe_for(const BatchItem& item, const StackInfo& stack) const {
    try {
      Recipe recipe = shared_recipe_.get([&] {
        Recipe shared;
        shared.add_flags(invocation_);
        for (const StackInfo& each : route_.references())
          shared.add_files(route_.files(), each, "");
        return shared;
      });
      recipe.add_files(route_.files(), stack, item.input);
      if (!item.scan().empty()) {
        for (const StackInfo& each : route_.references(reference_names(invocation_, item.scan())))
          recipe.add_files(route_.files(), each, item.input);
      }
      // Without --salvage, a file that has grown since it was indexed fails when it is read.
      if (invocation_.request.read.salvage &&
          !is_same_version(route_.open(item.inputs(), 1, item.scan())->info().version,
                           stack.version)) {
        return std::nullopt;
      }
      return recipe;
    } catch (const Error& error) {
      if (ends_the_batch(error)) throw;
      return std::nullopt;
    }
  }

  OpenedItem open(const BatchItem& item) const {
    if (!item.error.empty()) throw Error(ErrorCode::kNotFound, item.error);
    OpenedItem opened{route_.open(item.inputs(), std::ssize(items_), item.scan())};
    const StackInfo& info = opened.stack->info();
    opened.recipe = recipe_for(item, info);
    opened.angles = angles_of(invocation_, item.scan());
    if (opened.recipe) opened.recipe->add_numbers(opened.angles.listed);
    // Release 0.1.0 gave another array, and a daemon's `info` does not show that in its version.
    if (!implied_auto(info, invocation_.request).applies) {
      opened.released_recipe = inode_recipe(invocation_, info, route_.references());
    }
    if (invocation_.all_series)
      opened.series_count = opened.stack->take_all_series(invocation_.request).size();
    return opened;
  }

  void convert(const OpenedItem& opened, std::optional<std::int64_t> series,
               const std::string& name, BatchOutcome& outcome, const CallOptions& call) {
    Target target =
        make_target(invocation_, outcome.output, variant_for_path(format_, outcome.output));
    target.output.scan.angles = opened.angles;
    if (series) {
      target.request.read.series = series;
      inputs_.value().check(outcome.output);
    }
    Stack* const stack = opened.stack.get();
    const std::optional<Recipe>& recipe = opened.recipe;
    const BatchRecord::State state = record_.state_of(name, recipe, opened.released_recipe);
    if (state == BatchRecord::State::kUpToDate) {
      outcome.status = Status::kSkipped;
      return;
    }
    target.output.overwrite |= state == BatchRecord::State::kStale;
    refuse_existing_output(target.output);
    if (invocation_.dry_run) {
      outcome.summary = stack->dry_run(target.request, target.output);
      add_output_warnings(target.output, outcome.summary->result, *outcome.summary);
      outcome.status = Status::kPlanned;
      return;
    }
    if (name.find('/') != std::string::npos) make_folder((folder_ / name).parent_path());
    target.output.memory_bytes /= std::min<std::int64_t>(stacks_in_flight(), std::ssize(items_));
    const auto record = [&](const std::string& path) { record_.add(name, recipe, path); };
    // An object has no stamp until it is uploaded.
    if (!is_url(outcome.output)) target.output.before_commit = record;
    outcome.summary = stack->write(target.request, target.output, call);
    add_output_warnings(target.output, outcome.summary->result, *outcome.summary);
    if (is_url(outcome.output)) record(outcome.output);
    outcome.status = Status::kConverted;
  }

  int report() const {
    std::int64_t bytes = 0;
    for (const BatchOutcome& outcome : outcomes_) {
      if (outcome.summary) bytes += size_of(outcome.summary->result);
      if (outcome.status == Status::kFailed) {
        print_failure(outcome);
      } else if (outcome.status == Status::kPlanned && outcome.summary && !invocation_.json) {
        const std::int64_t scratch = outcome.summary->scratch_bytes;
        print_line(fmt::format(
            "{} -> {}: {}{}", outcome.input, outcome.output, format_result(outcome.summary->result),
            scratch > 0 ? ", by way of " + format_bytes(scratch) + " of scratch files" : ""));
      }
    }
    if (invocation_.json)
      print_document(batch_json(outcomes_, invocation_.request, progress_.seconds()));
    const bool dry = invocation_.dry_run;
    const std::int64_t failed = count_of(outcomes_, Status::kFailed);
    const std::int64_t left = count_of(outcomes_, Status::kNotStarted);
    const std::string summary = fmt::format(
        "{} {} ({}), {} up to date, {} failed{}, in {:.1f} s",
        count_of(outcomes_, dry ? Status::kPlanned : Status::kConverted),
        dry ? "to convert" : "converted", format_bytes(bytes),
        count_of(outcomes_, Status::kSkipped), failed,
        left > 0 ? fmt::format(", {} not done (use --resume)", left) : "", progress_.seconds());
    if (is_full_) print_error("the batch stopped because the disk or the quota is full");
    if (!invocation_.quiet || failed + left > 0) print_note(summary);
    return failed + left > 0 ? 1 : 0;
  }

  const Invocation& invocation_;
  const Route& route_;
  std::filesystem::path folder_;
  const Format& format_;
  BatchRecord record_;
  Progress progress_;
  std::vector<BatchItem> items_;
  std::vector<BatchOutcome> outcomes_;
  std::atomic<std::int64_t> total_bytes_ = 0;
  std::atomic<std::int64_t> done_bytes_ = 0;
  std::atomic<std::int64_t> done_stacks_ = 0;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> is_full_ = false;
  Lazy<Recipe> shared_recipe_;
  std::optional<ProtectedFiles> inputs_;
};

}  // namespace

int run_batch(const Invocation& invocation, const Route& route) {
  return Batch(invocation, route).run();
}

}  // namespace restride::cli
