#include <strings.h>

#include <filesystem>

#include "array/summary.h"
#include "base/fail.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/measurement.h"
#include "client/cli/commands/target.h"
#include "client/cli/preview/contact_sheet.h"
#include "client/cli/terminal/console.h"
#include "client/cli/terminal/interrupt.h"
#include "client/cli/terminal/json_report.h"
#include "plan/implied_auto.h"
#include "plan/job.h"
#include "plan/value_plan.h"
#include "store/staged_output.h"

namespace restride::cli {
namespace {

std::string title_for(const std::vector<std::string>& inputs, const ResultInfo& result) {
  const std::filesystem::path path = inputs.at(0);
  const std::string name = path.has_filename() ? path.filename() : path.parent_path().filename();
  return fmt::format("{}{}: {}", name, inputs.size() > 1 ? ", ..." : "", format_result(result));
}

/// Finds the ranges of the whole result, and has the request give each value's place in its range,
/// so that the histogram can show what lies beyond.
void settle_ranges(Stack& stack, Request& request, Summary& summary) {
  Rescale& rescale = request.rescale.value();
  summary.rescaled = {{rescale.low.value, rescale.high.value}};
  if (has_percentile(rescale)) {
    Request asking = request;
    asking.measure = {Measure::Kind::kRanges};
    Measurement table;
    Summary counted = stack.read(asking, table, {check_interrupted});
    counted.result = summary.result;
    summary = std::move(counted);
    rescale.known = summary.rescaled;
    rescale.known_select = request.select;
  }
  rescale.clips = false;
  if (request.dtype)
    request.dtype = size_of(*request.dtype) == 8 ? DType::kFloat64 : DType::kFloat32;
}

}  // namespace

int run_preview(const Invocation& invocation, const Route& route) {
  const std::filesystem::path path = output_path(invocation);
  if (::strcasecmp(path.extension().c_str(), ".png") != 0 || is_stream(path)) {
    fail(ErrorCode::kInvalidRequest, "a preview is a PNG file, so -o must name a .png");
  }
  if (invocation.all_series) fail(ErrorCode::kInvalidRequest, "a preview shows one --series");
  Request request = invocation.request;
  check_request(request);
  const std::unique_ptr<Stack> stack = route.open(invocation.inputs);
  check_output(invocation.output, *stack, route);
  Summary summary = stack->describe(request);
  // The requests that follow name other axes.
  request.read.auto_axes |= implied_auto(stack->info(), request).applies;
  Request whole{.read = request.read, .axes = request.axes, .rename = request.rename};
  // It is only measured, so absent planes must not stop it.
  if (whole.read.missing == Missing::kRefuse) whole.read.missing = Missing::kFill;
  const Summary unselected = stack->describe(whole);
  if (request.rescale) settle_ranges(*stack, request, summary);
  const FramePicks picks =
      pick_frames(request, unselected.result, summary.result, invocation.preview_frames);

  catch_interrupts();
  StagedOutput output(invocation.output);
  Thumbnails thumbnails(picks, tile_side(picks));
  for (const FramePicks::Fetch& fetch : picks.fetches) {
    thumbnails.expect(fetch.frames);
    const Summary fetched = stack->read(fetch.request, thumbnails, {check_interrupted});
    summary.backend = fetched.backend;
    summary.seconds += fetched.seconds;
    add_counts(fetched, summary);
  }
  for (const std::string& warning : counted_warnings(summary)) {
    summary.warnings.push_back("in the frames shown, " + warning);
  }
  output.file().write_at(
      0, draw_contact_sheet(picks, thumbnails, title_for(invocation.inputs, summary.result),
                            summary.rescaled));
  output.commit();
  print_warnings(summary.warnings);
  if (invocation.json) print_document(preview_json(path, summary, request, picks.labels));
  return 0;
}

}  // namespace restride::cli
