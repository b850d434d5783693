#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"
#include "restride/receiver.h"

namespace restride {

/// Feeds a sink from the ascending bytes of one dense array, on the options' threads and within
/// their memory. The sink must take its blocks concurrently.
std::unique_ptr<Receiver> make_sink_receiver(std::unique_ptr<Sink> sink,
                                             const OutputOptions& options);

}  // namespace restride
