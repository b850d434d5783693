#include <cmath>

#include "plan/ops/operations.h"

namespace restride {
namespace {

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

constinit const Operation kPack{.check = check_packing};

}  // namespace restride
