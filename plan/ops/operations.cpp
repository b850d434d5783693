#include "plan/ops/operations.h"

#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/text.h"

namespace restride {
namespace {

/// In the order in which they apply.
constexpr std::array kOperations{
    &kAxes,     &kRename,   &kMetadata, &kOutliers, &kSelect, &kCorrect, &kDivideByAir, &kClip,
    &kMinusLog, &kBinFirst, &kBin,      &kProject,  &kScale,  &kRescale, &kOrder,       &kPack};

bool needs_float64(DType type) {
  return type == DType::kFloat64 || (!is_float(type) && size_of(type) >= 4);
}

}  // namespace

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

void check_request(const Request& request) {
  for (const Operation* operation : kOperations) {
    if (operation->check != nullptr) operation->check(request);
  }
  refuse_if(request.read.series && *request.read.series < 0, "--series counts from 0");
  refuse_if(request.memory_bytes < 0, "--memory must be positive");
  refuse_if(request.threads < 0, "--threads must be positive");
}

void reshape(const Job& job, View& view, std::vector<std::string>* warnings) {
  for (const Operation* operation : kOperations) {
    if (operation->reshape != nullptr) operation->reshape(job, view, warnings);
  }
}

bool computes_before_rescale(const Job& job) {
  Arithmetic unused;
  return std::ranges::any_of(kOperations, [&](const Operation* operation) {
    return operation != &kRescale && operation->compute != nullptr &&
           operation->compute(job, unused);
  });
}

Arithmetic choose_arithmetic(const Job& job, const std::vector<DType>& types) {
  const Request& request = job.request;
  if (types.size() > 1 && !request.dtype) {
    fail(ErrorCode::kAmbiguousInput, "the items differ in type ({} and {}), so give --dtype",
         name_of(types[0]), name_of(types[1]));
  }
  Arithmetic arithmetic{.rounding = request.rounding};
  bool computes = false;
  for (const Operation* operation : kOperations) {
    if (operation->compute != nullptr) computes |= operation->compute(job, arithmetic);
  }
  const bool wide = std::any_of(types.begin(), types.end(), needs_float64) ||
                    (request.dtype && needs_float64(*request.dtype));
  const DType compute_type = wide ? DType::kFloat64 : DType::kFloat32;
  const DType output_type = request.dtype.value_or(computes ? compute_type : types[0]);
  if (!is_float(output_type) && size_of(output_type) == 8 &&
      (computes || types != std::vector{output_type})) {
    fail(ErrorCode::kInvalidRequest,
         "--dtype cannot be {}: the choices are (u)int8/16/32 and float16/32/64",
         name_of(output_type));
  }
  arithmetic.compute_type = compute_type;
  arithmetic.output_type = output_type;
  return arithmetic;
}

}  // namespace restride
