#include "tests/fuzz/input_harness.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  restride::fuzz_input({data, size}, ".tif");
  return 0;
}
