#include "base/fail.h"
#include "base/text.h"
#include "plan/ops/operations.h"
#include "plan/reference.h"

namespace restride {
namespace {

void check_reference(const Dataset* reference, std::string_view flag, const Request& request,
                     const View& view) {
  if (reference == nullptr) return;
  const SeriesInfo& info = reference_series(*reference, request).info();
  for (std::size_t at = 0; at < info.axes.size(); ++at) {
    const ViewAxis* axis = view.find(info.axes[at]);
    if (info.shape[at] == 0 || (is_matched(info.axes[at], info.shape[at]) &&
                                (axis == nullptr || axis->size != info.shape[at]))) {
      fail(ErrorCode::kInvalidRequest, "{} is {}, which does not match along {}: {}", flag,
           format_axes(info.axes, info.shape), info.axes[at], view.describe_stack());
    }
  }
}

void check_references(const Job& job, View& view, std::vector<std::string>*) {
  check_reference(job.dark.get(), "--dark", job.request, view);
  check_reference(job.flat.get(), "--flat", job.request, view);
}

/// The engine adds the arrays, once it has averaged them.
bool corrects(const Job& job, Arithmetic&) { return job.dark || job.flat; }

}  // namespace

constinit const Operation kCorrect{.reshape = check_references, .compute = corrects};

}  // namespace restride
