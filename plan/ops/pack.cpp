#include <cmath>

#include "base/dtype.h"
#include "base/fail.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

void check_packing(const Request& request) {
  const bool items = request.pack == Packing::kRagged || request.pack == Packing::kPadded;
  const bool flattened = request.pack == Packing::kRagged || request.pack == Packing::kCsr;
  refuse_if(!request.regions.empty() && !items, "--region needs --pack ragged or --pack padded");
  refuse_if(
      request.fill && request.pack != Packing::kPadded && request.read.missing != Missing::kFill,
      "--fill needs --pack padded or --missing fill");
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

void check_fill(double fill, DType type) {
  const int bits = static_cast<int>(8 * size_of(type));
  bool fits = false;
  if (is_float(type)) {
    const double largest = bits == 16 ? 65504 : (bits == 32 ? 3.4028235e38 : HUGE_VAL);
    fits = !std::isfinite(fill) || std::abs(fill) <= largest;
  } else {
    const bool is_signed = kind_of(type) == 'i';
    const double end = std::ldexp(1.0, is_signed ? bits - 1 : bits);
    fits = fill == std::floor(fill) && fill >= (is_signed ? -end : 0) && fill < end;
  }
  if (!fits) fail(ErrorCode::kInvalidRequest, "--fill {} is not a {} value", fill, name_of(type));
}

}  // namespace restride
