#pragma once

#include <optional>
#include <string_view>

namespace restride {

/// As OME-Zarr spells it, such as "micrometer" for "um". An unknown unit stays as it is.
std::string_view spell_out_unit(std::string_view unit);

/// A length or time in another unit, both spelled out. Nothing unless they measure the same thing.
std::optional<double> convert_units(double value, std::string_view from, std::string_view to);

}  // namespace restride
