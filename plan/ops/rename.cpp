#include <algorithm>

#include "base/fail.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

void check_renames(const Request& request) {
  std::string from;
  std::string to;
  for (const AxisRename& each : request.rename) {
    from += each.from;
    to += each.to;
  }
  check_letters(from, "--rename");
  check_letters(to, "--rename");
}

}  // namespace

constinit const Operation kRename{.check = check_renames};

void rename_axes(const Request& request, bool must_exist, View& view) {
  if (request.rename.empty()) return;
  for (const AxisRename& each : request.rename) {
    // A lone frame has lost the axis that numbers the frames of other stacks.
    const bool is_lone_frame = view.leading_axes() == 0 && is_optional_axis(each.from);
    if (must_exist && !is_lone_frame && view.find(each.from) == nullptr) {
      fail(ErrorCode::kInvalidRequest, "--rename names the unknown axis {}: {}", each.from,
           view.describe_stack());
    }
  }
  View renamed = view;
  for (ViewAxis& axis : renamed.axes) {
    const auto found = std::ranges::find(request.rename, axis.name, &AxisRename::from);
    if (found != request.rename.end()) axis.renamed_from = std::exchange(axis.name, found->to);
  }
  for (const ViewAxis& axis : renamed.axes) {
    if (renamed.find(axis.name) == &axis) continue;
    fail(ErrorCode::kInvalidRequest, "--rename gives two axes the name {}: {}", axis.name,
         view.describe_stack());
  }
  view = renamed;
}

}  // namespace restride
