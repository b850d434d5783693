// CUDA IPC works only between processes, so this daemon is the real program.

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "bench/server_process.h"
#include "tests/daemon/results.h"

namespace restride {
namespace {

TEST(Handoff, EveryPackingReachesDeviceAndPinnedMemory_cuda) {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) GTEST_SKIP() << "no GPU";
  const bench::ScratchFolder folder;
  const auto daemon = bench::ServerProcess::daemon(
      {"--listen", "unix:" + folder.path() + "/socket", "--handoff", "--backend", "cuda"});
  const Client client({.address = daemon.address()});
  const std::vector<std::uint16_t> pixels = ramp(20 * 700 * 601);
  const Inputs inputs{.stack = {.arrays = {{pixels.data(), DType::kUint16, {20, 700, 601}}}}};
  const std::vector<Selection> regions{{{.axis = 'Y', .stop = 400}}, {{.axis = 'X', .start = 9}}};

  for (Request request :
       std::vector<Request>{{},
                            {.order = "XIY"},
                            {.scale = 0.5, .order = "YIX"},
                            {.row_align = 256},
                            {.regions = regions, .pack = Packing::kRagged},
                            {.regions = regions, .pack = Packing::kPadded, .fill = 7},
                            {.pack = Packing::kCsr, .threshold = 40'000}}) {
    request.backend = BackendChoice::kCpu;
    const Result expected = client.convert(inputs, request);
    const Result cpu_to_device = client.convert(inputs, request, {.cuda_device = 0});
    request.backend = BackendChoice::kCuda;
    const Result on_device = client.convert(inputs, request, {.cuda_device = 0});
    const Result pinned = client.convert(inputs, request);
    for (std::size_t array = 0; array < expected.data.size(); ++array) {
      const auto wanted = values_of<std::uint8_t>(expected, array);
      EXPECT_TRUE(values_of<std::uint8_t>(pinned, array) == wanted);
      std::fill_n(pinned.data[array].get(), wanted.size(), std::byte{0xEE});
      for (const Result* result : {&cpu_to_device, &on_device}) {
        std::vector<std::uint8_t> found(wanted.size());
        void* data = result->data[array].get();
        ASSERT_EQ(cudaMemcpy(found.data(), data, found.size(), cudaMemcpyDeviceToHost),
                  cudaSuccess);
        EXPECT_TRUE(found == wanted) << result->summary.backend << ' ' << request.order;
        // Poisoned, since the next request may reuse it.
        ASSERT_EQ(cudaMemset(data, 0xEE, found.size()), cudaSuccess);
      }
    }
  }
}

}  // namespace
}  // namespace restride
