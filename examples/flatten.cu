// Fills a 540 x 512 cudaMallocPitch frame with a kernel of our own, and flattens it on the card.

#include <restride/copy.h>

#include <vector>

#include "example.h"

constexpr int kWidth = 540;
constexpr int kHeight = 512;

__host__ __device__ std::uint16_t pattern(int y, int x) { return y * 541 + x; }

__global__ void paint(restride::View<std::uint16_t, 2> frame) {
  const int y = blockIdx.x;
  for (int x = threadIdx.x; x < frame.extent(1); x += blockDim.x) frame(y, x) = pattern(y, x);
}

int main() {
  need_gpu();
  cudaStream_t stream;
  std::uint16_t* pitched;
  std::uint16_t* linear;
  std::size_t pitch;
  std::vector<std::uint16_t> host(kWidth * kHeight);
  const std::size_t bytes = host.size() * sizeof(std::uint16_t);
  must(cudaStreamCreate(&stream));
  must(cudaMallocPitch(&pitched, &pitch, kWidth * sizeof(std::uint16_t), kHeight));
  must(cudaMalloc(&linear, bytes));

  const auto frame = restride::pitched_view(pitched, {kHeight, kWidth}, pitch);
  paint<<<kHeight, 128, 0, stream>>>(frame);
  restride::copy(frame, restride::flat_view(linear, {kHeight, kWidth}), stream);

  must(cudaMemcpyAsync(host.data(), linear, bytes, cudaMemcpyDeviceToHost, stream));
  must(cudaStreamSynchronize(stream));
  int wrong = 0;
  for (int at = 0; at < kWidth * kHeight; ++at) {
    wrong += host[at] != pattern(at / kWidth, at % kWidth);
  }
  std::printf("flattened rows %zu bytes apart into %zu bytes; %d pixels are wrong\n", pitch, bytes,
              wrong);

  must(cudaFree(linear));
  must(cudaFree(pitched));
  must(cudaStreamDestroy(stream));
  return wrong == 0 ? 0 : 1;
}
