#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace restride::bench {

/// One of restride's own figures, measured on an output that was then checked.
struct Row {
  std::string name;
  /// GB is 1e9 bytes.
  double gb_per_s = 0;
  /// Peers and ratios, named in snake case.
  std::vector<std::pair<std::string, double>> fields;
};

using Report = std::function<void(const Row&)>;

/// Defining one at namespace scope, in a source file of restride-bench, adds a suite. It throws
/// Error when an output is wrong or the machine lacks what it needs.
struct Suite {
  Suite(const char* name, const char* summary, void (*run)(const Report&)) noexcept;
};

/// The median of `repeats` values of `measure`, after one that is thrown away as a warm-up.
double median_of(int repeats, const std::function<double()>& measure);

/// Wall-clock seconds for one call.
double seconds_for(const std::function<void()>& work);

/// Throws unless the output of this case was right.
void require_correct(bool correct, const std::string& name);

}  // namespace restride::bench
