// Turns a row-major frame into a pitched column-major matrix, and has cuBLAS sum its rows.

#include <cublas_v2.h>
#include <restride/copy.h>

#include <vector>

#include "example.h"

constexpr int kRows = 540;
constexpr int kColumns = 300;

float* upload(const std::vector<float>& host) {
  float* device;
  must(cudaMalloc(&device, host.size() * sizeof(float)));
  must(cudaMemcpy(device, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice));
  return device;
}

int main() {
  need_gpu();
  // Small whole numbers, so that float sums are exact in any order.
  std::vector<float> pixels(kRows * kColumns);
  std::vector<float> wanted(kRows);
  for (int at = 0; at < kRows * kColumns; ++at) wanted[at / kColumns] += pixels[at] = at % 251;
  std::vector<float> sums(kRows);
  float* frame = upload(pixels);
  float* ones = upload(std::vector<float>(kColumns, 1));
  float* result = upload(sums);

  // In a column-major matrix it is the columns that are pitched.
  float* columns;
  std::size_t pitch;
  must(cudaMallocPitch(&columns, &pitch, kRows * sizeof(float), kColumns));
  const auto matrix =
      restride::pitched_view(columns, {kRows, kColumns}, pitch, restride::Layout::kColumnMajor);
  restride::copy(restride::flat_view(frame, {kRows, kColumns}), matrix, nullptr);

  // The leading dimension counts elements from one column to the next, padding included.
  const int leading = static_cast<int>(matrix.stride(1) / sizeof(float));
  const float one = 1;
  const float zero = 0;
  cublasHandle_t blas;
  if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS ||
      cublasSgemv(blas, CUBLAS_OP_N, kRows, kColumns, &one, matrix.data(), leading, ones, 1, &zero,
                  result, 1) != CUBLAS_STATUS_SUCCESS) {
    std::fputs("cuBLAS failed\n", stderr);
    return 1;
  }
  must(cudaMemcpy(sums.data(), result, kRows * sizeof(float), cudaMemcpyDeviceToHost));
  std::printf("%d x %d with leading dimension %d: the row sums are %s\n", kRows, kColumns, leading,
              sums == wanted ? "right" : "wrong");

  cublasDestroy(blas);
  for (float* memory : {frame, ones, result, columns}) must(cudaFree(memory));
  return sums == wanted ? 0 : 1;
}
