#pragma once

#include <optional>
#include <string>
#include <vector>

#include "restride/info.h"

namespace restride {

/// For what each item or series would otherwise repeat.
void warn_once(std::string warning, std::vector<std::string>& warnings);

/// The warnings for `floored_values`, and for `clipped_values` and `nan_values`, where those are
/// not 0. They are the last of a summary's warnings. `dtype` is that of the values, where the
/// result is a table about them.
std::vector<std::string> counted_warnings(const Summary& summary, std::optional<DType> dtype = {});
void add_counted_warnings(Summary& summary, std::optional<DType> dtype = {});

/// Adds a part's counts of values and of bytes to the whole's.
void add_counts(const Summary& part, Summary& whole);

/// Passes of one kind count as one.
void add_pass(const PassInfo& pass, Summary& summary);

/// The totals and the distinct warnings of several jobs, with the result of the first.
Summary combined(const std::vector<Summary>& summaries);

}  // namespace restride
