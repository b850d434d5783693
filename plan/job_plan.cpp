#include "plan/job_plan.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/fail.h"
#include "plan/reference.h"

namespace restride {
namespace {

bool needs_float64(DType type) {
  return type == DType::kFloat64 || (!is_float(type) && size_of(type) >= 4);
}

/// `types` are the distinct types of what is read.
Arithmetic choose_arithmetic(const Job& job, const std::vector<DType>& types) {
  const Request& request = job.request;
  if (types.size() > 1 && !request.dtype) {
    fail(ErrorCode::kAmbiguousInput, "the items differ in type ({} and {}), so give --dtype",
         name_of(types[0]), name_of(types[1]));
  }
  const bool computes = job.dark || job.flat || request.minus_log || !request.bin.empty() ||
                        request.scale || request.offset;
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
  return {.compute_type = compute_type,
          .minus_log = request.minus_log,
          .bin_mode = request.bin_mode,
          .scale = request.scale,
          .offset = request.offset,
          .output_type = output_type,
          .rounding = request.rounding};
}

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

ArrayInfo table(std::string name, DType dtype, std::vector<std::int64_t> shape) {
  ArrayInfo array{.name = std::move(name), .dtype = dtype, .shape = std::move(shape)};
  if (array.shape[0] == kUnknownExtent) {
    array.strides = {size_of(dtype)};
    array.byte_count = kUnknownExtent;
  } else {
    const Dims strides = dense_strides(Dims::of(array.shape), size_of(dtype));
    array.strides.assign(strides.begin(), strides.end());
    array.byte_count = checked_product(volume(array.shape), size_of(dtype));
  }
  return array;
}

ResultInfo single_array(Packing pack, const ArrayInfo& array) {
  return {pack, {array}, array.axes, array.shape};
}

ResultInfo csr_result(const Plan& plan, DType dtype) {
  if (dtype == DType::kFloat16) {
    fail(ErrorCode::kInvalidRequest, "SciPy has no float16 sparse arrays: give another --dtype");
  }
  const Dims shape = plan.extents();
  if (shape.empty()) {
    fail(ErrorCode::kInvalidRequest, "--pack csr needs a result with an axis: {}",
         plan.describe_stack());
  }
  const std::int64_t columns = volume(shape) / shape[0];
  const DType index_type = columns <= INT32_MAX ? DType::kInt32 : DType::kInt64;
  return {Packing::kCsr,
          {table("data", dtype, {kUnknownExtent}), table("indices", index_type, {kUnknownExtent}),
           table("indptr", DType::kInt64, {shape[0] + 1})},
          plan.names(),
          {shape[0], columns}};
}

void plan_dense(const Job& job, JobPlan& whole) {
  const Request& request = job.request;
  Plan plan = regrouped_plan(chosen_series(*job.stack, request.read.series), request);
  check_references(job, plan);
  plan.select(request.select);
  plan.bin(request.bin, &whole.warnings);
  plan.arrange(request.order, request.default_order, request.layout);
  whole.arithmetic = choose_arithmetic(job, {plan.series->dtype});
  const DType dtype = whole.arithmetic.output_type;
  whole.result =
      request.pack == Packing::kCsr
          ? csr_result(plan, dtype)
          : single_array(Packing::kDense, plan.array(dtype, request.layout, request.row_align));
  whole.dense = plan;
}

char item_axis_name(const std::string& taken) {
  char name = 'I';
  while (taken.find(name) != std::string::npos) ++name;
  return name;
}

/// The order within each item: `--order` without the axes that number the items.
std::string order_within_items(const Request& request, const ItemList& items) {
  const std::string numbering = items.item_axes() + item_axis_name(items.plan(0).names());
  std::string within;
  for (const char name : request.order) {
    if (numbering.find(name) == std::string::npos) {
      within += name;
    } else if (!within.empty() && request.pack == Packing::kRagged) {
      fail(ErrorCode::kInvalidRequest,
           "{} numbers the ragged items, so --order can name it only first: {}", name,
           items.plan(0).describe_stack());
    }
  }
  return within;
}

void plan_padded(const Job& job, const Plan& first, JobPlan& whole) {
  const Request& request = job.request;
  const DType dtype = whole.arithmetic.output_type;
  check_fill(request.fill.value_or(0), dtype);
  const std::size_t rank = first.order.size();
  SeriesInfo& padded = whole.padded;
  padded.dtype = dtype;
  padded.axes = item_axis_name(first.names()) + first.names();
  padded.shape.assign(rank + 1, 0);
  padded.shape[0] = whole.items->size();
  for (std::size_t at = 0; at < whole.item_shapes.size(); ++at) {
    padded.shape[1 + at % rank] = std::max(padded.shape[1 + at % rank], whole.item_shapes[at]);
  }
  if (volume(padded.shape) == 0)
    fail(ErrorCode::kBadData, "the result would be empty: every item is");
  if (job.stack->info.series.size() == 1 || request.read.series) {
    padded.pixel_sizes = first.array(dtype, Layout::kRowMajor, 0).pixel_sizes;
  }
  const Plan layout = padded_layout(Plan(padded, {}), request);
  whole.rearranges_padded = layout.names() != padded.axes || request.row_align != 0;
  whole.result =
      single_array(Packing::kPadded, layout.array(dtype, request.layout, request.row_align));
}

void plan_items(const Job& job, JobPlan& whole) {
  const Request& request = job.request;
  ItemList& items = whole.items.emplace(job, whole.warnings);
  items.set_order(order_within_items(request, items));
  items.number_by(request.order);
  const Plan first = items.plan(0);
  const std::string axes = first.names();
  std::vector<DType> types;
  std::int64_t elements = 0;
  for (std::int64_t item = 0; item < items.size(); ++item) {
    const Plan plan = items.plan(item, &whole.warnings);
    check_references(job, plan);
    if (plan.names() != axes) {
      fail(ErrorCode::kAmbiguousInput, "item {} has axes {}, but item 0 has {}", item, plan.names(),
           axes);
    }
    if (std::find(types.begin(), types.end(), plan.series->dtype) == types.end()) {
      types.push_back(plan.series->dtype);
    }
    const Dims extents = plan.extents();
    whole.item_shapes.insert(whole.item_shapes.end(), extents.begin(), extents.end());
    elements = checked_product(elements + volume(extents), 1);
  }
  whole.arithmetic = choose_arithmetic(job, types);
  if (request.pack == Packing::kPadded) {
    plan_padded(job, first, whole);
    return;
  }
  whole.result = {Packing::kRagged,
                  {table("values", whole.arithmetic.output_type, {elements}),
                   table("offsets", DType::kInt64, {items.size() + 1}),
                   table("shapes", DType::kInt64, {items.size(), std::ssize(axes)})},
                  axes,
                  {items.size()}};
}

}  // namespace

Plan padded_layout(Plan series, const Request& request) {
  // The items are already in the requested order, so all that is left is where their axis goes.
  std::string order;
  const std::string& axes = series.series->axes;
  for (const char name : request.order) {
    // The axes that number the items have become one.
    const char merged = axes.find(name) == std::string::npos ? axes[0] : name;
    if (order.ends_with(merged)) continue;
    if (order.find(merged) != std::string::npos) {
      fail(ErrorCode::kInvalidRequest,
           "--order {} splits the axes that number the padded items: name them side by side",
           request.order);
    }
    order += merged;
  }
  if (!order.empty() && order.find(axes[0]) == std::string::npos) order = axes[0] + order;
  series.arrange(order, request.default_order, request.layout);
  return series;
}

JobPlan::JobPlan(const Job& job) {
  check_request(job.request);
  for (const Dataset* input : {job.stack.get(), job.dark.get(), job.flat.get()}) {
    if (input == nullptr) continue;
    warnings.insert(warnings.end(), input->info.warnings.begin(), input->info.warnings.end());
  }
  if (job.request.pack == Packing::kRagged || job.request.pack == Packing::kPadded) {
    plan_items(job, *this);
  } else {
    plan_dense(job, *this);
  }
}

Summary describe(const Job& job) {
  JobPlan plan(job);
  return {.result = std::move(plan.result), .warnings = std::move(plan.warnings)};
}

}  // namespace restride
