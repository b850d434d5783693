#include "bench/nvtiff_peer.h"

#include <nvtiff.h>

#include <vector>

#include "base/fail.h"
#include "bench/harness.h"
#include "kernels/cuda/card.h"
#include "kernels/cuda/status.h"

namespace restride::bench {
namespace {

void check_nvtiff(nvtiffStatus_t status) {
  if (status == NVTIFF_STATUS_SUCCESS) return;
  fail(ErrorCode::kInternal, "nvTIFF failed with status {}", static_cast<int>(status));
}

void destroy_decoder(nvtiffDecoder_t decoder) { nvtiffDecoderDestroy(decoder, nullptr); }

}  // namespace

double nvtiff_seconds(std::span<const std::byte> file, std::byte* frames, std::size_t row_bytes,
                      std::size_t rows) {
  nvtiffStream_t tiff = nullptr;
  check_nvtiff(
      nvtiffStreamOpen(reinterpret_cast<const std::uint8_t*>(file.data()), file.size(), &tiff));
  const gpu::Handle<nvtiffStream, nvtiffStreamClose> tiff_owner(tiff);
  nvtiffDecoder_t decoder = nullptr;
  check_nvtiff(nvtiffDecoderCreateSimple(&decoder, nullptr));
  const gpu::Handle<nvtiffDecoder, destroy_decoder> decoder_owner(decoder);
  nvtiffDecodeParams_t batch = nullptr;
  check_nvtiff(nvtiffDecodeParamsCreate(&batch));
  const gpu::Handle<nvtiffDecodeParams, nvtiffDecodeParamsDestroy> batch_owner(batch);

  nvtiffStreamHeader_t header{};
  check_nvtiff(nvtiffStreamGetHeader(tiff, &header));
  std::vector<nvtiffDecodeRegion_t> pages;
  std::vector<void*> planes;
  for (std::size_t offset = header.first_ifd_offset; offset != NVTIFF_NO_IMAGE;) {
    planes.push_back(frames + pages.size() * rows * row_bytes);
    pages.push_back({.ifd_offset = offset});
    check_nvtiff(nvtiffStreamGetNextIFDOffset(tiff, offset, &offset));
  }
  std::vector<nvtiffImage_t> images(planes.size());
  for (std::size_t page = 0; page < planes.size(); ++page) {
    images[page] = {&planes[page], &row_bytes, 1};
  }
  check_nvtiff(nvtiffDecodeParamsSetRegions(batch, pages.data(), pages.size()));

  return median_of(3, [&] {
    return seconds_for([&] {
      check_nvtiff(nvtiffDecode(tiff, decoder, batch, images.data(), nullptr));
      gpu::check(cudaDeviceSynchronize(), "run nvTIFF");
    });
  });
}

}  // namespace restride::bench
