// consumer ADDRESS FILE writes the file's sinograms to standard output, and what the libraries say
// about two mistakes to standard error.

#include <restride/client.h>
#include <restride/copy.h>

#include <cstdio>

namespace {

template <typename Mistake>
void report(Mistake mistake) {
  try {
    mistake();
  } catch (const restride::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const restride::Client client({.address = argv[1]});
  const restride::Result result = client.convert({.stack = {.paths = {argv[2]}}}, {.order = "YIX"});
  const restride::ArrayInfo& info = result.summary.result.arrays[0];
  std::fwrite(result.data[0].get(), 1, info.byte_count, stdout);

  report([] { restride::parse_dtype("uint17"); });
  report([] {
    std::uint16_t* const nowhere = nullptr;
    restride::copy(restride::pitched_view(nowhere, {512, 540}, 1536),
                   restride::flat_view(nowhere, {540, 512}), nullptr);
  });
  return info.dtype == restride::parse_dtype("uint16") ? 0 : 1;
}
