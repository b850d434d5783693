#pragma once

#include <span>
#include <string>
#include <string_view>

// Everything that the program prints. Thread-safe, and users' text cannot drive the terminal.
namespace restride::cli {

/// One line on standard output.
void print_line(std::string_view text);

/// A JSON document on standard output, as it is.
void print_document(std::string_view json);

/// One line each on standard error.
void print_note(std::string_view text);
void print_error(std::string_view text);
void print_warnings(std::span<const std::string> warnings);

/// Whether standard error is a terminal that can redraw a line.
bool is_interactive();

/// Replaces the last line of the terminal, which the next message or an empty text erases.
void show_status(std::string_view text);

}  // namespace restride::cli
