#pragma once

// The daemon's log: one JSON object a line on standard error.

#include <string>
#include <string_view>

namespace restride {

struct CallRecord;

void log_event(std::string_view level, std::string_view message);
void log_call(const CallRecord& record);

/// "ok", or the error's code in lower case, such as "bad_data".
std::string outcome_of(const CallRecord& record);

}  // namespace restride
