#include <algorithm>
#include <cmath>

#include "base/box.h"
#include "base/fail.h"
#include "base/text.h"
#include "plan/job.h"

namespace restride {
namespace {

void refuse_if(bool wrong, std::string_view message) {
  if (wrong) fail(ErrorCode::kInvalidRequest, "{}", message);
}

void check_letters(std::string_view letters, std::string_view flag) {
  for (std::size_t at = 0; at < letters.size(); ++at) {
    if (letters[at] < 'A' || letters[at] > 'Z') {
      fail(ErrorCode::kInvalidRequest, "{} names axes by capital letters, not '{}'", flag,
           printable(letters.substr(at, 1)));
    }
    if (letters.find(letters[at]) != at) {
      fail(ErrorCode::kInvalidRequest, "{} names axis {} twice", flag, letters[at]);
    }
  }
}

template <typename Entry>
void check_axes(const std::vector<Entry>& entries, std::string_view flag) {
  std::string letters;
  for (const Entry& entry : entries) letters += entry.axis;
  check_letters(letters, flag);
}

void check_selection(const Selection& selection, std::string_view flag) {
  check_axes(selection, flag);
  for (const AxisSelection& axis : selection) {
    if (axis.step == 0 && !axis.index) {
      fail(ErrorCode::kInvalidRequest, "{} has a step of 0 along {}", flag, axis.axis);
    }
  }
}

void check_packing(const Request& request) {
  const bool items = request.pack == Packing::kRagged || request.pack == Packing::kPadded;
  const bool flattened = request.pack == Packing::kRagged || request.pack == Packing::kCsr;
  refuse_if(!request.regions.empty() && !items, "--region needs --pack ragged or --pack padded");
  refuse_if(request.fill && request.pack != Packing::kPadded, "--fill needs --pack padded");
  refuse_if(request.threshold && request.pack != Packing::kCsr, "--threshold needs --pack csr");
  refuse_if(request.threshold && std::isnan(*request.threshold), "--threshold cannot be NaN");
  refuse_if(flattened && request.layout == Layout::kColumnMajor,
            "ragged and CSR results have no --layout f: reverse the axes with --order");
  refuse_if(flattened && request.row_align != 0, "ragged and CSR results have no --row-align");
  refuse_if(request.row_align < 0 || request.row_align > (std::int64_t{1} << 30),
            "--row-align must lie between 1 byte and 1 GiB");
}

}  // namespace

void check_request(const Request& request) {
  check_axes(request.axes, "--axes");
  check_axes(request.bin, "--bin");
  check_letters(request.order, "--order");
  check_selection(request.select, "--select");
  for (const Selection& region : request.regions) check_selection(region, "--region");
  check_packing(request);

  int inferred = 0;
  for (const AxisSize& axis : request.axes) {
    refuse_if(axis.size < 0, "--axes sizes must be positive");
    refuse_if(axis.axis == 'Y' || axis.axis == 'X', "--axes regroups frames, so not Y or X");
    inferred += axis.size == 0 ? 1 : 0;
  }
  refuse_if(inferred > 1, "--axes may leave out only one size");
  for (const AxisSize& axis : request.bin) refuse_if(axis.size < 1, "--bin sizes must be positive");
  refuse_if(request.scale && !std::isfinite(*request.scale), "--scale must be finite");
  refuse_if(request.offset && !std::isfinite(*request.offset), "--offset must be finite");
  refuse_if(request.read.series && *request.read.series < 0, "--series counts from 0");
  refuse_if(request.memory_bytes < 0, "--memory must be positive");
  refuse_if(request.threads < 0, "--threads must be positive");
}

}  // namespace restride
