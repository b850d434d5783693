#include <fmt/core.h>

#include <cstdio>
#include <map>
#include <nlohmann/json.hpp>
#include <string_view>

#include "bench/harness.h"

namespace restride::bench {
namespace {

struct Entry {
  const char* summary;
  void (*run)(const Report&);
};

std::map<std::string_view, Entry>& suites() {
  static std::map<std::string_view, Entry> all;
  return all;
}

void print_usage(std::FILE* stream) {
  fmt::print(stream, "Usage: restride-bench SUITE [--json]\n\nSuites:\n");
  for (const auto& [name, entry] : suites())
    fmt::print(stream, "  {:<10}{}\n", name, entry.summary);
}

void print_line(const Row& row) {
  fmt::print("{:<44}{:>9.2f} GB/s", row.name, row.gb_per_s);
  for (const auto& [field, value] : row.fields) fmt::print("  {} {:.4g}", field, value);
  fmt::print("\n");
  std::fflush(stdout);
}

void print_json(const Entry& suite) {
  auto rows = nlohmann::ordered_json::array();
  suite.run([&](const Row& row) {
    auto& object = rows.emplace_back();
    object["case"] = row.name;
    object["gb_per_s"] = row.gb_per_s;
    for (const auto& [field, value] : row.fields) object[field] = value;
  });
  fmt::print("{}\n", rows.dump(2));
}

int run_command(std::vector<std::string_view> arguments) {
  if (std::erase(arguments, "--help") + std::erase(arguments, "-h") > 0) {
    print_usage(stdout);
    return 0;
  }
  const bool json = std::erase(arguments, "--json") > 0;
  if (arguments.size() != 1 || !suites().contains(arguments[0])) {
    print_usage(stderr);
    return 2;
  }
  const Entry& suite = suites().at(arguments[0]);
  json ? print_json(suite) : suite.run(print_line);
  return 0;
}

}  // namespace

Suite::Suite(const char* name, const char* summary, void (*run)(const Report&)) noexcept {
  suites()[name] = {summary, run};
}

}  // namespace restride::bench

int main(int argc, char** argv) {
  try {
    return restride::bench::run_command({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "restride-bench: %s\n", error.what());
    return 1;
  }
}
