#include "client/cli/routes/route.h"

#include <mutex>
#include <optional>

#include "client/cli/routes/daemon_files.h"
#include "engine/engine.h"
#include "formats/format.h"
#include "formats/open_input.h"
#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/cuda_backend.h"
#include "store/paths.h"

namespace restride::cli {
namespace {

/// A value that the first thread to need it makes.
template <typename Value>
class Lazy {
 public:
  template <typename Make>
  Value& get(Make make) const {
    const std::scoped_lock lock(mutex_);
    return value_ ? *value_ : value_.emplace(make());
  }

 private:
  mutable std::mutex mutex_;
  mutable std::optional<Value> value_;
};

/// Files that this process opens, whoever converts them.
class LocalStack : public Stack {
 public:
  explicit LocalStack(Job job) : job_(std::move(job)) {}
  const StackInfo& info() override { return job_.stack->info; }
  Summary describe(const Request& request) override { return restride::describe(job(request)); }

 protected:
  Job job(const Request& request) const { return {job_.stack, job_.dark, job_.flat, request}; }

 private:
  Job job_;
};

class LocalRoute : public Route {
 public:
  explicit LocalRoute(const Invocation& invocation) : invocation_(invocation) {}

  const std::vector<StackInfo>& references() const override {
    return reference_infos_.get([&] {
      const Job& job = opened_references();
      return std::vector{job.dark ? job.dark->info : StackInfo{},
                         job.flat ? job.flat->info : StackInfo{}};
    });
  }

  const Store& files() const override { return *files_; }

  std::vector<std::string> files_of(const std::string& path) const override {
    return invocation_.request.read.raw ? std::vector{path} : stack_files(files_, path);
  }

 protected:
  const Invocation& invocation() const { return invocation_; }

  Job open_job(const std::vector<std::string>& inputs) const {
    auto stack = open_input(files_, inputs, invocation_.request.read);
    const Job& references = opened_references();
    return {std::move(stack), references.dark, references.flat};
  }

 private:
  const Job& opened_references() const {
    const auto open = [&](const std::vector<std::string>& paths) {
      return paths.empty() ? nullptr : open_reference(files_, paths, invocation_.request.read);
    };
    return references_.get(
        [&] { return Job{.dark = open(invocation_.dark), .flat = open(invocation_.flat)}; });
  }

  const Invocation& invocation_;
  std::shared_ptr<const Store> files_ = local_store();
  Lazy<Job> references_;
  Lazy<std::vector<StackInfo>> reference_infos_;
};

class EmbeddedRoute final : public LocalRoute {
 public:
  using LocalRoute::LocalRoute;

  std::unique_ptr<Stack> open(const std::vector<std::string>& inputs,
                              std::int64_t similar_stacks) const override {
    return std::make_unique<EmbeddedStack>(*this, open_job(inputs), similar_stacks);
  }

 private:
  class EmbeddedStack final : public LocalStack {
   public:
    EmbeddedStack(const EmbeddedRoute& route, Job job, std::int64_t similar_stacks)
        : LocalStack(std::move(job)), route_(route), similar_stacks_(similar_stacks) {}

    Summary write(const Request& request, const OutputOptions& output,
                  const CallOptions& call) override {
      // A writer would refuse only once the dark and flat have been read.
      if (output.format->check_array != nullptr) describe_output(request, output);
      return run(request, *open_sink(output), call);
    }
    Summary read(const Request& request, Receiver& receiver, const CallOptions& call) override {
      ReceiverSink sink(receiver);
      return run(request, sink, call);
    }

   private:
    Summary run(const Request& request, Sink& sink, const CallOptions& call) const {
      return route_.engine().run(job(request), sink,
                                 {.check_cancelled = call.check_cancelled,
                                  .on_progress = call.on_progress,
                                  .similar_jobs = similar_stacks_});
    }

    const EmbeddedRoute& route_;
    std::int64_t similar_stacks_;
  };

  Engine& engine() const {
    return engine_.get([&limits = invocation().output] {
      return EngineOptions{
          .memory_bytes = limits.memory_bytes,
          .threads = limits.threads,
          .spill_folder = limits.spill_folder,
          .cpu = make_cpu_backend(),
          .open_gpu = [&] { return make_cuda_backend({.memory_bytes = limits.memory_bytes}); }};
    });
  }

  Lazy<Engine> engine_;
};

class UploadRoute final : public LocalRoute {
 public:
  explicit UploadRoute(const Invocation& invocation)
      : LocalRoute(invocation), client_(invocation.connection) {}

  /// Opening the files here finds those that their metadata refers to, and spares a doomed upload.
  std::unique_ptr<Stack> open(const std::vector<std::string>& inputs, std::int64_t) const override {
    Job job = open_job(inputs);
    Inputs uploads{.stack = {inputs, job.stack->info.files},
                   .dark = {invocation().dark, references()[0].files},
                   .flat = {invocation().flat, references()[1].files}};
    return std::make_unique<UploadedStack>(client_, std::move(job), std::move(uploads));
  }

 private:
  class UploadedStack final : public LocalStack {
   public:
    UploadedStack(const Client& client, Job job, Inputs uploads)
        : LocalStack(std::move(job)), client_(client), uploads_(std::move(uploads)) {}

    Summary write(const Request& request, const OutputOptions& output,
                  const CallOptions& call) override {
      describe_output(request, output);
      return client_.convert(uploads_, request, *open_receiver(output), call);
    }
    Summary read(const Request& request, Receiver& receiver, const CallOptions& call) override {
      describe(request);
      return client_.convert(uploads_, request, receiver, call);
    }

   private:
    const Client& client_;
    Inputs uploads_;
  };

  Client client_;
};

class RemoteRoute final : public Route {
 public:
  explicit RemoteRoute(const Invocation& invocation)
      : invocation_(invocation), client_(invocation.connection) {}

  std::unique_ptr<Stack> open(const std::vector<std::string>& inputs, std::int64_t) const override {
    return std::make_unique<RemoteStack>(
        *this, Inputs{.stack = {inputs}, .dark = {invocation_.dark}, .flat = {invocation_.flat}});
  }

  const std::vector<StackInfo>& references() const override {
    const auto inspect = [&](const std::vector<std::string>& paths) {
      if (paths.empty()) return StackInfo{};
      const ReadOptions& read = invocation_.request.read;
      if (read.raw) return StackInfo{.files = expand_inputs(files_, paths, true).files};
      return client_.inspect({.stack = {paths}},
                             ReadOptions{.allow_gaps = read.allow_gaps, .salvage = read.salvage});
    };
    return references_.get([&] {
      return std::vector{inspect(invocation_.dark), inspect(invocation_.flat)};
    });
  }

  const Store& files() const override { return files_; }

  std::vector<std::string> files_of(const std::string& path) const override {
    return client_.inspect({.stack = {{path}}}, invocation_.request.read).files;
  }

 private:
  class RemoteStack final : public Stack {
   public:
    RemoteStack(const RemoteRoute& route, Inputs inputs)
        : client_(route.client_),
          read_(route.invocation_.request.read),
          inputs_(std::move(inputs)) {}

    const StackInfo& info() override {
      return info_.get([&] { return client_.inspect(inputs_, read_); });
    }
    Summary describe(const Request& request) override {
      return client_.inspect(inputs_, request).outcome.value_or(Summary{});
    }
    Summary write(const Request& request, const OutputOptions& output,
                  const CallOptions& call) override {
      return read(request, *open_receiver(output), call);
    }
    Summary read(const Request& request, Receiver& receiver, const CallOptions& call) override {
      return client_.read(inputs_, request, receiver, call);
    }

   private:
    const Client& client_;
    const ReadOptions& read_;
    Inputs inputs_;
    Lazy<StackInfo> info_;
  };

  const Invocation& invocation_;
  Client client_;
  DaemonFiles files_{client_};
  Lazy<std::vector<StackInfo>> references_;
};

}  // namespace

Summary Stack::describe_output(const Request& request, const OutputOptions& output) {
  Summary summary = describe(request);
  if (const auto check = output.format->check_array) check(output, summary.result.arrays.at(0));
  return summary;
}

std::unique_ptr<Route> make_route(const Invocation& invocation) {
  if (invocation.remote) return std::make_unique<RemoteRoute>(invocation);
  if (invocation.uses_server) return std::make_unique<UploadRoute>(invocation);
  return std::make_unique<EmbeddedRoute>(invocation);
}

}  // namespace restride::cli
