#include "array/units.h"

#include <algorithm>
#include <array>
#include <utility>

namespace restride {

std::string_view spell_out_unit(std::string_view unit) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  // The micro sign comes as UTF-8, as the Greek letter and as Latin-1.
  constexpr std::array<Spelling, 28> kSpellings{{
      {"\xc2\xb5m", "micrometer"},
      {"\xce\xbcm", "micrometer"},
      {"\xb5m", "micrometer"},
      {"um", "micrometer"},
      {"micron", "micrometer"},
      {"microns", "micrometer"},
      {"nm", "nanometer"},
      {"pm", "picometer"},
      {"mm", "millimeter"},
      {"cm", "centimeter"},
      {"m", "meter"},
      {"in", "inch"},
      {"inches", "inch"},
      {"\xc3\x85", "angstrom"},
      {"\xe2\x84\xab", "angstrom"},
      {"s", "second"},
      {"sec", "second"},
      {"seconds", "second"},
      {"ms", "millisecond"},
      {"msec", "millisecond"},
      {"\xc2\xb5s", "microsecond"},
      {"\xce\xbcs", "microsecond"},
      {"us", "microsecond"},
      {"ns", "nanosecond"},
      {"min", "minute"},
      {"h", "hour"},
      {"pixel", ""},
      {"pixels", ""},
  }};
  const auto* found = std::ranges::find(kSpellings, unit, &Spelling::first);
  return found == kSpellings.end() ? unit.substr(0, 64) : found->second;
}

std::optional<double> convert_units(double value, std::string_view from, std::string_view to) {
  struct Unit {
    std::string_view name;
    bool is_time;
    /// In picometers or nanoseconds, so that each is a whole number.
    double size;
  };
  constexpr std::array<Unit, 14> kUnits{{{"picometer", false, 1},
                                         {"angstrom", false, 1e2},
                                         {"nanometer", false, 1e3},
                                         {"micrometer", false, 1e6},
                                         {"millimeter", false, 1e9},
                                         {"centimeter", false, 1e10},
                                         {"inch", false, 2.54e10},
                                         {"meter", false, 1e12},
                                         {"nanosecond", true, 1},
                                         {"microsecond", true, 1e3},
                                         {"millisecond", true, 1e6},
                                         {"second", true, 1e9},
                                         {"minute", true, 6e10},
                                         {"hour", true, 3.6e12}}};
  if (from == to) return value;
  const auto* source = std::ranges::find(kUnits, from, &Unit::name);
  const auto* target = std::ranges::find(kUnits, to, &Unit::name);
  if (source == kUnits.end() || target == kUnits.end() || source->is_time != target->is_time) {
    return std::nullopt;
  }
  return value * source->size / target->size;
}

}  // namespace restride
