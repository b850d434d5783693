#include "client/cli/terminal/parent.h"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "client/cli/terminal/console.h"
#include "client/cli/terminal/interrupt.h"

namespace restride::cli {
namespace {

bool serves_parent() {
  static const bool is_set = std::getenv("RESTRIDE_FOR_PARENT") != nullptr;
  return is_set;
}

}  // namespace

void end_with_parent() {
  if (!serves_parent()) return;
  // The signal comes once for each of the parent's threads, and a second SIGTERM would cut the
  // cleaning up short.
  std::signal(SIGUSR1, [](int) {
    static constinit std::atomic_flag has_come;
    if (!has_come.test_and_set() && !is_interrupted()) std::raise(SIGTERM);
  });
  ::prctl(PR_SET_PDEATHSIG, SIGUSR1);
  // A line that nobody reads any more must not end the cleaning up.
  std::signal(SIGPIPE, SIG_IGN);
}

void tell_parent_progress(double share) {
  static std::atomic<int> told = 0;
  const int percent = static_cast<int>(100 * share);
  if (serves_parent() && told.exchange(percent) != percent) {
    print_note(fmt::format("done {}", share));
  }
}

void tell_parent_code(ErrorCode code) {
  if (serves_parent()) print_note(fmt::format("code {}", static_cast<int>(code) + 1));
}

}  // namespace restride::cli
