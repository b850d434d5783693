#pragma once

// Conversions between the wire's messages and core types. `from_wire` throws kInvalidRequest for
// values that the core types cannot hold.

#include <cstdint>
#include <string>
#include <vector>

#include "restride/info.h"
#include "restride/request.h"
#include "restride/v1/restride.pb.h"

namespace restride {

using WireStrings = google::protobuf::RepeatedPtrField<std::string>;

/// Roughly the most that one message holds of a long list.
inline constexpr std::size_t kPageBytes = std::size_t{1} << 20;

WireStrings to_wire(const std::vector<std::string>& texts);
std::vector<std::string> from_wire(const WireStrings& texts);
/// Keeps the first warnings and the last, and counts the rest.
WireStrings to_wire_warnings(const std::vector<std::string>& warnings);

v1::Backend to_wire_backend(std::string_view name);
std::string from_wire_backend(int backend);

v1::ReadOptions to_wire(const ReadOptions& options);
/// All but `request.read`.
v1::Conversion to_wire(const Request& request);
Request from_wire(const v1::ReadOptions& read, const v1::Conversion& conversion);

/// With one page of series and one of files.
v1::StackInfo to_wire(const StackInfo& stack, std::int64_t first_series, std::int64_t first_file);
/// Appends the page's series and files to `stack`, and sets the rest.
void add_page(const v1::StackInfo& page, StackInfo& stack);

v1::ResultInfo to_wire(const ResultInfo& result);
ResultInfo from_wire(const v1::ResultInfo& result);

v1::Summary to_wire(const Summary& summary);
Summary from_wire(const v1::Summary& summary);

}  // namespace restride
