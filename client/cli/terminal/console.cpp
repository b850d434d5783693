#include "client/cli/terminal/console.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "base/fail.h"
#include "base/text.h"

namespace restride::cli {
namespace {

std::mutex console_mutex;
bool status_is_shown = false;

void write_text(std::FILE* stream, std::string_view text, bool is_status = false) {
  const std::scoped_lock lock(console_mutex);
  if (status_is_shown) std::fputs("\r\x1b[K", stderr);
  status_is_shown = is_status && !text.empty();
  if (text.empty()) return;
  const bool failed =
      std::fwrite(text.data(), 1, text.size(), stream) < text.size() || std::fflush(stream) != 0;
  if (failed && stream == stdout) fail_errno("write", "standard output");
}

}  // namespace

void print_line(std::string_view text) { write_text(stdout, printable(text) + '\n'); }

void print_document(std::string_view json) { write_text(stdout, fmt::format("{}\n", json)); }

void print_note(std::string_view text) { write_text(stderr, printable(text) + '\n'); }

void print_error(std::string_view text) { print_note(fmt::format("restride: {}", text)); }

void print_warnings(std::span<const std::string> warnings) {
  for (const std::string& warning : warnings) print_note("restride: warning: " + warning);
}

bool is_interactive() {
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void show_status(std::string_view text) { write_text(stderr, text, true); }

}  // namespace restride::cli
