#include "base/fail.h"
#include "base/text.h"
#include "plan/plan_counts.h"

namespace restride {
namespace {

using Kind = Operand::Kind;

View in_own_order(View view) {
  view.order = first_axes(view.axes.size());
  return view;
}

/// Returns what the job's views read.
Operand plan_stack(Planning& planning, const Job& job, const JobPlan& whole) {
  if (whole.row_major) {
    const Source& source = chosen_series(*job.stack, job.request.read.series);
    const View view = in_own_order(View(source));
    Operand copy = planning.add_array(*whole.row_major, view.extents());
    plan_array(planning,
               {{}, view, MapStage::moving(planning.site(), view.dtype()), output_to(copy)});
    return copy;
  }
  if (job.request.regions.size() < 2) return {};
  return plan_decoded_copy(planning, *whole.items).value_or(Operand());
}

void plan_result(Planning& planning, const Job& job, const JobPlan& whole, const SinkNeeds& needs) {
  const Operand stack = plan_stack(planning, job, whole);
  const ResultInfo& result = whole.result;
  // A copy for regions need not hold the window of `--air`.
  plan_frame_numbers(planning, whole, whole.row_major ? stack : Operand());
  const MapStage map{planning.site(), whole.arithmetic, is_corrected(job)};
  Output output{.to = {Kind::kResult}, .shape = storage_shape(result.arrays[0]), .needs = needs};
  if (result.pack == Packing::kCsr) {
    output = {.to = {Kind::kResult},
              .shape = whole.dense->extents(),
              .csr = CsrEncoder{job.request.threshold, result.shape[1],
                                size_of(result.arrays[0].dtype), size_of(result.arrays[1].dtype)}};
  }
  if (whole.dense) {
    const ArrayTask task = plan_counts(planning, {stack, stack.bind(*whole.dense), map, output});
    if (!job.request.measure) plan_output(planning, task);
    return;
  }

  plan_item_counts(planning, stack, map);
  planning.schedule.writes_tables = result.pack == Packing::kRagged;
  const bool by_way_of_scratch =
      result.pack == Packing::kPadded && (whole.rearranges_padded || !needs.unit.empty());
  Output filled =
      by_way_of_scratch
          ? output_to(planning.add_array(*whole.padded, Dims::of(whole.padded->info.shape)))
          : output;
  filled.fill = job.request.fill.value_or(0);
  plan_items(planning, whole, stack, map, filled);
  if (!by_way_of_scratch) return;
  plan_output(planning, {filled.to, padded_layout(filled.to.scratch->spec, job.request),
                         MapStage::moving(planning.site(), whole.arithmetic.output_type), output});
}

/// Blocks that depend on scratch, on counts or on the blocks before them cannot be shared among
/// parts.
void keep_part(Schedule& schedule, const Machine& machine, Packing pack) {
  if (pack == Packing::kDense && !schedule.request->measure &&
      schedule.passes.size() == schedule.reference_passes + 1) {
    auto& boxes = std::get<Boxes>(schedule.passes.back().blocks);
    boxes.part = machine.part;
    boxes.part_count = machine.part_count;
  } else if (machine.part > 0) {
    schedule = {};
  }
}

Schedule finished(Planning& planning) {
  Schedule& schedule = planning.schedule;
  schedule.window = planning.machine.window;
  double total = 0;
  for (const Pass& pass : schedule.passes) total += pass.share;
  for (Pass& pass : schedule.passes) pass.share /= std::max(total, 1.0);
  return std::move(schedule);
}

struct SmallBudget : Error {
  SmallBudget(const std::string& message, std::int64_t bytes)
      : Error(ErrorCode::kLimitExceeded, message), needed(bytes) {}
  std::int64_t needed;
};

Schedule plan_within(const Job& job, const JobPlan& whole,
                     const std::optional<ReferenceSpec>& references, const SinkNeeds& needs,
                     const Machine& machine) {
  const auto plan_with = [&](std::int64_t spare_bytes) {
    Planning planning{machine, {.job = &whole, .request = &job.request}};
    if (job.request.read.missing == Missing::kFill) {
      planning.schedule.absent_value = job.request.fill.value_or(0);
    }
    choose_censuses(planning, spare_bytes);
    if (references) plan_references(planning, *references);
    plan_result(planning, job, whole, needs);
    keep_part(planning.schedule, machine, whole.result.pack);
    return finished(planning);
  };
  try {
    return plan_with(std::min({machine.memory_bytes, machine.comfortable_bytes,
                               machine.holdable_bytes * 3 / 2}) -
                     (references ? references->bytes() : 0));
  } catch (const Error& error) {
    // Wide histograms must not be what makes a budget too small.
    const bool counts = whole.values.counts_ranges || job.request.measure;
    if (!counts || error.code() != ErrorCode::kLimitExceeded) throw;
  }
  return plan_with(0);
}

}  // namespace

Schedule plan_job(const Job& job, const JobPlan& whole,
                  const std::optional<ReferenceSpec>& references, const SinkNeeds& needs,
                  const Machine& machine) {
  if (job.request.measure && needs.encoding) {
    fail(ErrorCode::kInvalidRequest, "statistics do not come as encoded chunks");
  }
  // A refusal knows only its own pass, so larger budgets are tried until the later ones fit too.
  constexpr int kMostTries = 8;
  Machine tried = machine;
  for (int tries = 0; tries < kMostTries; ++tries) {
    try {
      Schedule schedule = plan_within(job, whole, references, needs, tried);
      if (tries == 0) return schedule;
      break;
    } catch (const SmallBudget& refusal) {
      tried.memory_bytes = refusal.needed;
      tried.comfortable_bytes = std::max(tried.comfortable_bytes, refusal.needed);
      tried.holdable_bytes = std::max(tried.holdable_bytes, refusal.needed / 2);
    }
  }
  fail_budget(tried.memory_bytes, machine.memory_bytes);
}

Schedule plan_copy(const Source& source, const SinkNeeds& needs, const Machine& machine) {
  Planning planning{machine};
  const View view = in_own_order(View(source));
  plan_output(planning, {{source.spec().sequential ? Kind::kStream : Kind::kStack},
                         view,
                         MapStage::moving(Site::kHost, view.dtype()),
                         {.to = {Kind::kResult}, .shape = view.extents(), .needs = needs}});
  return finished(planning);
}

void fail_budget(std::int64_t needed, std::int64_t available) {
  // Rounded up, so that the figure can be typed as it stands.
  const bool large = needed > (std::int64_t{1} << 20);
  const std::int64_t unit = std::int64_t{1} << (large ? 20 : 10);
  throw SmallBudget(
      fmt::format("the memory budget of {} is too small: this request needs --memory {}{}",
                  format_bytes(available), ceil_div(needed, unit), large ? 'M' : 'K'),
      round_up(needed, unit));
}

}  // namespace restride
