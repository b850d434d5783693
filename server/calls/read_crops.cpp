#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <semaphore>

#include "base/fail.h"
#include "base/literal.h"
#include "base/parallel.h"
#include "plan/crops.h"
#include "plan/own_frames.h"
#include "proto/messages.h"
#include "proto/wire_text.h"
#include "server/calls/handlers.h"
#include "store/url.h"

namespace restride {
namespace {

/// Stands for a call while one of its stacks is opened, with a record of its own, so that several
/// can be opened at once.
class StackOpening final : public Call {
 public:
  explicit StackOpening(Call& call) : call_(call) { user = call.user; }

  std::optional<IncomingFrame> read() override { return call_.read(); }
  void write(OutgoingFrame frame) override { call_.write(std::move(frame)); }
  void check_cancelled() override { call_.check_cancelled(); }
  bool is_local() const override { return call_.is_local(); }

 private:
  Call& call_;
};

void check_crops_request(const v1::ReadStackRequest& request, const Request& conversion) {
  if (!request.inputs().stack().empty() || request.part() != 0 || request.part_count() > 1 ||
      request.delivery().has_chunking() || conversion.pack != Packing::kDense ||
      conversion.layout != Layout::kRowMajor || conversion.row_align != 0 || conversion.measure ||
      request.conversion().uncorrected() != v1::FRAME_SET_UNSPECIFIED) {
    fail(ErrorCode::kInvalidRequest,
         "crops name their own stacks, and take no parts, chunking, measure, packing, layout, "
         "row padding or uncorrected frames");
  }
}

Request request_for(const v1::CroppedStack& stack, Request request) {
  std::optional<Rescale>& rescale = request.rescale;
  if (!rescale || !has_percentile(*rescale)) return request;
  if (stack.rescaled().empty()) {
    fail(ErrorCode::kInvalidRequest, "crops count no percentiles, so each stack needs `rescaled`");
  }
  rescale->known.clear();
  for (const v1::ValueRange& range : stack.rescaled()) {
    rescale->known.push_back({range.low(), range.high()});
  }
  rescale->known_select = request.select;
  return request;
}

std::vector<std::string> versions_of_stacks(std::string_view joined, std::size_t count) {
  if (!joined.empty() && std::cmp_not_equal(std::ranges::count(joined, ' ') + 1, count)) {
    fail(ErrorCode::kInvalidRequest, "the version must have an entry for each stack of the crops");
  }
  std::vector<std::string> versions(count);
  for (std::string& version : versions) version = take_until(joined, ' ');
  return versions;
}

}  // namespace

void Handlers::read_crops(Call& call, const v1::ReadStackRequest& request) {
  // A few threads gain on stacks that are indexed already, and many where opening has to wait.
  constexpr std::size_t kStacksPerThread = 16;
  constexpr int kMostOpening = 16;
  constexpr std::chrono::microseconds kPatience(300);
  const Request conversion = accept(request.read(), request.conversion()).request;
  check_crops_request(request, conversion);
  const v1::Crops& given = request.crops();
  const auto crops =
      std::make_shared<Crops>(Crops{.items = {given.items().begin(), given.items().end()},
                                    .origins = {given.origins().begin(), given.origins().end()},
                                    .shape = {given.shape().begin(), given.shape().end()}});
  const std::size_t count = given.stacks_size();
  check_crops(*crops, count);
  crops->stacks.resize(count);
  std::vector<std::string> versions = versions_of_stacks(request.version(), count);

  OpenedOnce references;
  // An HDF5 file takes a process to open.
  std::counting_semaphore<kMostOpening> openers(kMostOpening);
  const auto open_stack = [&](std::size_t at) {
    openers.acquire();
    const std::shared_ptr<void> releasing(nullptr, [&](void*) { openers.release(); });
    StackOpening opening(call);
    opening.check_cancelled();
    v1::Inputs inputs = request.inputs();
    const v1::CroppedStack& named = given.stacks(static_cast<int>(at));
    *inputs.mutable_stack() = named.paths();
    Crops::Stack& stack = crops->stacks[at];
    stack.job.request = request_for(named, conversion);
    versions[at] = open_rooted(opening, inputs, versions[at], stack.job, &references);
    take_own_frames(stack.job);
    stack.name = std::move(opening.record.input);
  };
  const auto start = std::chrono::steady_clock::now();
  if (!given.stacks(0).paths().empty()) {
    call.record.input = shown_path(from_wire_text(given.stacks(0).paths(0)));
  }
  overlap((count - 1) / kStacksPerThread + 1, kMostOpening, [&](std::size_t share) {
    const std::size_t first = share * kStacksPerThread;
    overlap_if_slow(std::min(kStacksPerThread, count - first), kMostOpening, kPatience,
                    [&](std::size_t at) { open_stack(first + at); });
  });
  call.record.open_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  Job job = crops->stacks[0].job;
  job.crops = crops;
  run(call, job, request.delivery(), fmt::format("{}", fmt::join(versions, " ")), {});
}

}  // namespace restride
