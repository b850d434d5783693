#include "server/observation/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "base/fail.h"
#include "server/calls/call.h"
#include "server/observation/log.h"

namespace restride {
namespace {

/// The values that are read at the moment of a scrape.
class LoadCollector final : public prometheus::Collectable {
 public:
  explicit LoadCollector(std::function<Load()> measure) : measure_(std::move(measure)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const Load load = measure_();
    std::vector<prometheus::MetricFamily> families;
    const auto gauge = [&](const char* name, const char* help, std::int64_t value) {
      families.push_back({name, help, prometheus::MetricType::Gauge, {{}}});
      families.back().metric.back().gauge.value = static_cast<double>(value);
    };
    gauge("restride_running_requests", "Conversions running.", load.running_requests);
    gauge("restride_queued_requests", "Conversions waiting for a turn.", load.queued_requests);
    gauge("restride_queued_blocks", "Blocks waiting for a thread.", load.engine.queued_blocks);
    gauge("restride_memory_budget_bytes", "The value of --memory.", load.memory_budget);
    gauge("restride_memory_in_use_bytes", "The budget in use.", load.engine.memory_in_use);
    gauge("restride_memory_cached_bytes", "Idle buffers kept.", load.engine.memory_cached);
    gauge("restride_handoff_bytes", "Memory lent to clients or kept for them.", load.handoff_bytes);
    gauge("restride_spool_bytes", "Disk space granted to uploads.", load.spool_bytes);
    gauge("restride_spill_bytes", "Disk space of second passes.", load.engine.spill_in_use);
    gauge("restride_index_cache_bytes", "Memory of cached indexes.", load.indexes.held_bytes);

    const auto sample = [&](const char* label, const char* name, double value) {
      prometheus::ClientMetric& metric = families.back().metric.emplace_back();
      metric.label = {{label, name}};
      metric.counter.value = value;
    };
    families.push_back({"restride_engine_seconds_total",
                        "Thread time in each of the engine's stages.",
                        prometheus::MetricType::Counter});
    sample("stage", "read", load.engine.read_seconds);
    sample("stage", "transform", load.engine.transform_seconds);
    sample("stage", "write", load.engine.write_seconds);
    families.push_back({"restride_index_lookups_total", "Inputs sought in the index cache.",
                        prometheus::MetricType::Counter});
    sample("result", "hit", static_cast<double>(load.indexes.hits));
    sample("result", "miss", static_cast<double>(load.indexes.misses));
    return families;
  }

 private:
  std::function<Load()> measure_;
};

}  // namespace

struct Metrics::State {
  prometheus::Family<prometheus::Counter>& counters(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(*registry);
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  prometheus::Family<prometheus::Counter>& requests =
      counters("restride_requests_total", "Finished calls.");
  prometheus::Family<prometheus::Counter>& bytes =
      counters("restride_bytes_total", "Bytes moved by finished calls.");
  prometheus::Family<prometheus::Counter>& stages =
      counters("restride_stage_seconds_total", "Time that finished calls spent before converting.");
  prometheus::Family<prometheus::Histogram>& durations = prometheus::BuildHistogram()
                                                             .Name("restride_request_seconds")
                                                             .Help("The length of finished calls.")
                                                             .Register(*registry);
  std::shared_ptr<prometheus::Collectable> load;
  std::unique_ptr<prometheus::Exposer> exposer;
};

Metrics::Metrics(const std::string& address, std::function<Load()> measure)
    : state_(std::make_unique<State>()) {
  state_->load = std::make_shared<LoadCollector>(std::move(measure));
  try {
    state_->exposer = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    fail(ErrorCode::kIo, "cannot serve metrics on {}", address);
  }
  state_->exposer->RegisterCollectable(state_->registry);
  state_->exposer->RegisterCollectable(state_->load);
}

Metrics::~Metrics() = default;

void Metrics::count(const CallRecord& record) {
  static const prometheus::Histogram::BucketBoundaries kBuckets{
      0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1000};
  state_->requests.Add({{"method", record.method}, {"outcome", outcome_of(record)}}).Increment();
  state_->durations.Add({{"method", record.method}}, kBuckets).Observe(record.seconds);
  for (const auto& [kind, bytes] : {std::pair{"received", record.bytes_received},
                                    {"read", record.bytes_read},
                                    {"sent", record.bytes_sent},
                                    {"handed_off", record.bytes_handed_off}}) {
    state_->bytes.Add({{"kind", kind}}).Increment(static_cast<double>(bytes));
  }
  for (const auto& [stage, seconds] : {std::pair{"upload", record.upload_seconds},
                                       {"open", record.open_seconds},
                                       {"queue", record.queue_seconds}}) {
    state_->stages.Add({{"stage", stage}}).Increment(seconds);
  }
}

}  // namespace restride
