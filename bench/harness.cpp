#include "bench/harness.h"

#include <algorithm>
#include <chrono>

#include "base/fail.h"

namespace restride::bench {

double median_of(int repeats, const std::function<double()>& measure) {
  measure();
  std::vector<double> values(repeats);
  std::ranges::generate(values, measure);
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double seconds_for(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void require_correct(bool correct, const std::string& name) {
  if (!correct) fail(ErrorCode::kInternal, "the output of '{}' is wrong", name);
}

}  // namespace restride::bench
