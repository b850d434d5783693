#include <algorithm>

#include "array/summary.h"
#include "base/fail.h"
#include "base/text.h"
#include "plan/ops/operations.h"
#include "plan/reference.h"

namespace restride {
namespace {

/// Says why a reference's channels may not be the stack's, or nothing.
std::string channel_doubt(const Dataset& reference, const SeriesInfo& info, const View& view) {
  const ViewAxis* axis = view.find('C');
  if (axis == nullptr || axis->size == 1) return {};
  if (info.axes.find('C') == std::string::npos) {
    const auto& found = reference.info.auto_axes;
    if (!found || found->axes.find('C') == std::string::npos) return {};
    return "has channels that only --axes auto finds, so its mean mixes them";
  }
  const std::vector<Channel>& own = view.spec->info.channels;
  for (std::size_t at = 0; own.size() == info.channels.size() && at < own.size(); ++at) {
    const std::string& name = info.channels[at].name;
    if (name.empty() || own[at].name.empty() || name == own[at].name) continue;
    return fmt::format("is applied by position, so its channel '{}' goes with the stack's '{}'",
                       name, own[at].name);
  }
  return {};
}

void check_reference(const Dataset* reference, std::string_view flag, const Request& request,
                     const View& view, std::vector<std::string>* warnings) {
  if (reference == nullptr) return;
  const SeriesInfo& info = reference_series(*reference, request).info();
  for (std::size_t at = 0; at < info.axes.size(); ++at) {
    const auto* axis = std::ranges::find(view.axes, info.axes[at], &ViewAxis::reference_name);
    if (info.shape[at] == 0 || (is_matched(info.axes[at], info.shape[at]) &&
                                (axis == view.axes.end() || axis->size != info.shape[at]))) {
      fail(ErrorCode::kInvalidRequest, "{} is {}, which does not match along {}: {}", flag,
           format_axes(info.axes, info.shape), info.axes[at], view.describe_stack());
    }
  }
  const std::string doubt = warnings != nullptr ? channel_doubt(*reference, info, view) : "";
  if (!doubt.empty()) warn_once(fmt::format("{} {}", flag, doubt), *warnings);
}

/// A dark or flat is not renamed, so its C or S goes with the axis that has or had that name.
void match_renamed_axes(const Job& job, View& view) {
  for (ViewAxis& axis : view.axes) {
    if (axis.name == axis.stored_name()) continue;
    refuse_if(std::string{axis.name, axis.stored_name()}.find_first_of("YX") != std::string::npos,
              "--dark and --flat go by Y and X, so --rename cannot move those");
    if (view.find(axis.stored_name()) == nullptr && !references_match(job, axis.name)) {
      axis.matched_as = axis.stored_name();
    }
  }
}

void check_references(const Job& job, View& view, std::vector<std::string>* warnings) {
  refuse_if(job.flat_after && !job.flat, "--flat-after needs --flat, for the start of the scan");
  if (!job.dark && !job.flat) {
    return refuse_if(job.request.reference_mode != ReferenceMode::kMean,
                     "--reference-mode needs --dark or --flat");
  }
  match_renamed_axes(job, view);
  check_reference(job.dark.get(), "--dark", job.request, view, warnings);
  check_reference(job.flat.get(), "--flat", job.request, view, warnings);
  check_reference(job.flat_after.get(), "--flat-after", job.request, view, warnings);
}

/// The engine adds the arrays, once it has made them.
bool corrects(const Job& job, Arithmetic&) { return job.dark || job.flat; }

}  // namespace

constinit const Operation kCorrect{.reshape = check_references, .compute = corrects};

}  // namespace restride
