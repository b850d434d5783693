#include <fmt/format.h>

#include "base/fail.h"
#include "client/cli/commands/commands.h"
#include "client/cli/terminal/console.h"
#include "client/cli/terminal/json_report.h"

namespace restride::cli {

int run_health(const Invocation& invocation, const Route&) {
  constexpr double kDefaultTimeoutSeconds = 5;
  ConnectOptions connection = invocation.connection;
  if (connection.timeout_seconds == 0) connection.timeout_seconds = kDefaultTimeoutSeconds;
  const bool serving = Client(connection).healthy();
  if (invocation.json) print_document(health_json(connection.address, serving));
  if (!serving) fail(ErrorCode::kUnavailable, "{} is NOT_SERVING", connection.address);
  if (!invocation.json && !invocation.quiet) print_line(connection.address + " is SERVING");
  return 0;
}

}  // namespace restride::cli
