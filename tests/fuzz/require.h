#pragma once

#include <cstdio>
#include <cstdlib>

namespace restride {

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

}  // namespace restride
