#include "engine/engine.h"

#include <mutex>
#include <optional>

#include "array/summary.h"
#include "base/fail.h"
#include "base/text.h"
#include "engine/backend_choice.h"
#include "engine/decoded_copy.h"
#include "engine/dense_run.h"
#include "engine/item_run.h"
#include "engine/job_context.h"
#include "engine/references.h"
#include "engine/scratch_array.h"
#include "plan/job_plan.h"

namespace restride {
namespace {

/// Workers that wait for the GPU use no core, so a few more keep both busy.
int gpu_workers(int threads) { return threads + 2; }

/// One job, from its plan to its last block.
class JobRun {
 public:
  JobRun(JobContext& context, Backend& backend, const Job& job, const JobPlan& whole, Sink& sink)
      : context_(context), backend_(backend), job_(job), whole_(whole), sink_(sink) {}

  ResultInfo run() {
    ResultInfo result = whole_.result;
    if (context_.control.part > 0 && !whole_.dense) {
      sink_.begin(result);
      return result;
    }
    const double reference_share = job_.dark || job_.flat ? 0.05 : 0;
    const References references(context_, job_, whole_, {0, reference_share});
    const Compute compute(backend_, references.arithmetic(), references.layout());
    progress_ = progress_.part(reference_share, 1);
    const SinkNeeds needs = sink_.begin(result);
    copy_to_row_major_if_needed();

    if (result.pack == Packing::kCsr) {
      CsrWriter csr(sink_, result, job_.request.threshold);
      DenseOutput output{.shape = whole_.dense->extents(), .needs = needs, .csr = &csr};
      output.part = context_.control.part;
      run_dense(context_, compute, with_source(*whole_.dense), output, progress_);
      csr.complete(result);
    } else if (result.pack == Packing::kDense) {
      DenseOutput output = output_to_sink(needs);
      output.part = context_.control.part;
      output.part_count = context_.control.part_count;
      run_dense(context_, compute, with_source(*whole_.dense), output, progress_);
    } else {
      pack_items(compute, needs);
    }
    return result;
  }

 private:
  DenseOutput output_to_sink(const SinkNeeds& needs) {
    return {.shape = storage_shape(whole_.result.arrays[0]),
            .needs = needs,
            .write = [this](const Block& block) { sink_.write(block); }};
  }

  void copy_to_row_major_if_needed() {
    if (job_.request.axes.empty()) return;
    const Source& source = chosen_series(*job_.stack, job_.request.read.series);
    if (!needs_row_major_copy(source, job_.request)) return;
    Plan plan(source);
    plan.arrange({}, DefaultOrder::kStored, Layout::kRowMajor);
    row_major_.emplace(context_.resources, source.info());
    run_dense(context_, Compute(backend_, {.output_type = source.info().dtype}), plan,
              {.shape = plan.extents(),
               .needs = ScratchArray::needs(),
               .write = [this](const Block& block) { row_major_->write(block); }},
              progress_.part(0, 0.5));
    progress_ = progress_.part(0.5, 1);
  }

  Plan with_source(Plan plan) const {
    if (plan.source == nullptr) plan.source = &*row_major_;
    if (decoded_) {
      plan.source = decoded_.get();
      plan.storage = decoded_->storage();
    }
    return plan;
  }

  void pack_items(const Compute& compute, const SinkNeeds& needs) {
    const auto plan_of = [&](std::int64_t item) { return with_source(whole_.items->plan(item)); };
    if (job_.request.regions.size() > 1) {
      decoded_ = decode_once(context_, whole_.items->size(), plan_of, progress_.part(0, 0.8));
      if (decoded_) progress_ = progress_.part(0.8, 1);
    }
    const double fill = job_.request.fill.value_or(0);
    if (whole_.result.pack == Packing::kRagged) {
      run_items(context_, compute, whole_, plan_of, fill, sink_, needs, progress_);
      write_ragged_tables(whole_, sink_);
    } else if (!whole_.rearranges_padded && needs.unit.empty()) {
      run_items(context_, compute, whole_, plan_of, fill, sink_, needs, progress_);
    } else {
      ScratchArray padded(context_.resources, whole_.padded);
      run_items(context_, compute, whole_, plan_of, fill, padded, ScratchArray::needs(),
                progress_.part(0, 0.5));
      run_dense(context_, Compute(backend_, {.output_type = whole_.padded.dtype}),
                padded_layout(Plan(padded), job_.request), output_to_sink(needs),
                progress_.part(0.5, 1));
    }
  }

  JobContext& context_;
  Backend& backend_;
  const Job& job_;
  const JobPlan& whole_;
  Sink& sink_;
  ProgressRange progress_;
  std::optional<ScratchArray> row_major_;
  /// Stands in for a source whose regions share strips.
  std::unique_ptr<Source> decoded_;
};

}  // namespace

struct Engine::State {
  std::mutex gpu_mutex;
  /// Before the resources, whose pinned buffers must go first.
  std::shared_ptr<Backend> gpu;
  std::optional<Error> no_gpu;
  Resources resources;
};

Engine::Engine(EngineOptions options) {
  if (options.threads < 1 || options.memory_bytes < 1) {
    fail(ErrorCode::kInvalidRequest, "--threads and --memory must be positive");
  }
  const std::int64_t budget = options.memory_bytes;
  auto memory = std::make_shared<MemoryPool>(budget, options.shared ? budget / 4 * 3 : budget);
  state_.reset(new State{.resources = {std::move(options), std::move(memory)}});
}

Engine::~Engine() = default;

const EngineOptions& Engine::options() const { return state_->resources.options; }

std::shared_ptr<Backend> Engine::gpu() {
  const std::lock_guard lock(state_->gpu_mutex);
  if (!state_->gpu && !state_->no_gpu) {
    try {
      if (!options().open_gpu) fail(ErrorCode::kNoGpu, "this engine runs on the CPU only");
      state_->gpu = options().open_gpu();
      state_->resources.threads.raise_limit(gpu_workers(options().threads));
    } catch (const Error& error) {
      state_->no_gpu = error;
    }
  }
  if (state_->no_gpu) throw Error(*state_->no_gpu);
  return state_->gpu;
}

Summary Engine::run(const Job& job, Sink& sink, const RunControl& control) {
  const auto start = std::chrono::steady_clock::now();
  const Request& request = job.request;
  if (control.part < 0 || control.part >= control.part_count) {
    fail(ErrorCode::kInvalidRequest, "there is no part {} of {}", control.part, control.part_count);
  }
  const JobPlan whole(job);
  const bool fewer_threads = request.threads > 0 && request.threads < options().threads;
  const int threads = fewer_threads ? request.threads : options().threads;

  std::shared_ptr<Backend> backend = options().cpu;
  if (request.backend == BackendChoice::kCuda) {
    backend = gpu();
  } else if (request.backend == BackendChoice::kAuto &&
             (options().shared || gpu_pays_off(whole, threads, control.similar_jobs))) {
    try {
      backend = gpu();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNoGpu) throw;
    }
  }

  JobContext context{state_->resources, control};
  // One more block than workers keeps them busy while this thread delivers.
  context.window = backend != options().cpu ? gpu_workers(threads)
                                            : threads + (fewer_threads || threads == 1 ? 0 : 1);
  context.memory_bytes = request.memory_bytes > 0
                             ? std::min(request.memory_bytes, options().memory_bytes)
                             : options().memory_bytes;
  Summary summary{.result = JobRun(context, *backend, job, whole, sink).run(),
                  .backend = std::string(backend->name()),
                  .warnings = whole.warnings,
                  .clipped_values = context.clipped,
                  .nan_values = context.nans,
                  .bytes_read = context.bytes_read};
  if (std::string warning = narrowing_warning(summary); !warning.empty()) {
    summary.warnings.push_back(std::move(warning));
  }
  summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  context.check_cancelled();
  sink.finish(summary);
  return summary;
}

std::shared_ptr<void> Engine::reserve(std::int64_t bytes) {
  Resources& resources = state_->resources;
  const std::int64_t ceiling = options().memory_bytes / 4 * 3;
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  const auto refuse = [&] {
    fail(ErrorCode::kLimitExceeded,
         "a result of {} cannot be held: held results may take {} of the memory budget of {}, and "
         "{} of that is taken",
         format_bytes(bytes), format_bytes(ceiling), format_bytes(options().memory_bytes),
         format_bytes(options().memory_bytes - resources.memory->unreserved()));
  };
  std::shared_ptr<void> reserved = resources.memory->try_reserve(bytes, ceiling, [&] {
    if (std::chrono::steady_clock::now() > give_up) refuse();
  });
  if (!reserved) refuse();
  resources.lent_bytes += bytes;
  return {&resources, [reserved, bytes](Resources* owner) { owner->lent_bytes -= bytes; }};
}

EngineStats Engine::stats() const {
  const Resources& resources = state_->resources;
  const auto seconds = [](std::int64_t ns) { return static_cast<double>(ns) * 1e-9; };
  const auto [in_use, cached] = resources.memory->usage();
  return {in_use,
          cached,
          resources.spill_bytes,
          static_cast<std::int64_t>(resources.threads.queued()),
          resources.memory->waiting(),
          seconds(resources.read_ns),
          seconds(resources.transform_ns),
          seconds(resources.write_ns)};
}

}  // namespace restride
