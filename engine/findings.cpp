#include "engine/findings.h"

#include <cmath>

#include "array/summary.h"
#include "base/fail.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

ValueRange range_found(JobContext& context, const RankSearch& ranks, std::int64_t group) {
  const Rescale& rescale = context.schedule.request->rescale.value();
  const char axis = context.schedule.job->values.group_axis;
  if (ranks.count() == 0) {
    warn_once(fmt::format("--rescale found no finite value{}, and gave 0",
                          axis == 0 ? "" : fmt::format(" at some indices of {}", axis)),
              context.warnings);
    return {};
  }
  const auto value_of = [&](const Rescale::Bound& bound) {
    return bound.is_percentile ? ranks.percentile(bound.value) : bound.value;
  };
  const ValueRange range{value_of(rescale.low), value_of(rescale.high)};
  if (rescale.clips && range.low > range.high) {
    fail(ErrorCode::kBadData, "--rescale comes to {},{}{}, which clips every value to one",
         range.low, range.high, axis == 0 ? "" : fmt::format(" at {}={}", axis, group));
  }
  return range;
}

void write_rows(std::int64_t first, std::int64_t rows, std::vector<double> numbers, Sink& sink) {
  const Box box{{first, 0}, {rows, std::ssize(numbers) / rows}};
  const auto owner = std::make_shared<const std::vector<double>>(std::move(numbers));
  sink.write({0, box, std::as_bytes(std::span(*owner)), owner});
}

}  // namespace

void take_findings(JobContext& context, const CensusSpec& spec, const Census& census,
                   const CountingRound& band, Sink& sink) {
  std::vector<double> rows;
  for (std::int64_t group = 0; group < band.groups; ++group) {
    const RankSearch& ranks = census.ranks(group);
    if (spec.purpose == CensusSpec::Purpose::kRanges) {
      context.ranges.push_back(range_found(context, ranks, band.first_group + group));
      continue;
    }
    const std::int64_t count = ranks.count();
    const cpu::Moments& moments = census.moments(group);
    rows.insert(rows.end(), {static_cast<double>(count), ranks.percentile(0), ranks.percentile(100),
                             count > 0 ? moments.mean(count) : NAN,
                             count > 0 ? moments.deviation(count) : NAN});
    for (const double percent : spec.percentiles) rows.push_back(ranks.percentile(percent));
  }
  if (!rows.empty()) write_rows(band.first_group, band.groups, std::move(rows), sink);
}

void write_ranges(const JobContext& context, Sink& sink) {
  std::vector<double> rows;
  for (const auto& [low, high] : context.ranges) rows.insert(rows.end(), {low, high});
  write_rows(0, std::ssize(context.ranges), std::move(rows), sink);
}

std::vector<Rescaling::Range> kernel_ranges(const JobContext& context) {
  const DType type = context.schedule.job->arithmetic.output_type;
  const int bits = static_cast<int>(8 * size_of(type)) - (kind_of(type) == 'i' ? 1 : 0);
  const double top = is_float(type) ? 1 : std::ldexp(1.0, bits) - 1;
  std::vector<Rescaling::Range> ranges;
  ranges.reserve(context.ranges.size());
  for (const auto& [low, high] : context.ranges) {
    ranges.push_back({low, high, high == low ? 0 : top / (high - low)});
  }
  return ranges;
}

}  // namespace restride
