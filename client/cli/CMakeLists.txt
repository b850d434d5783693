find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/OpenCV.cmake)

restride_library(option_syntax arguments/option_syntax.cpp)
target_link_libraries(restride_option_syntax PUBLIC restride_base)

# All but `main` and the GPU back end, so that tests can link it to a fake one.
restride_library(cli
  arguments/angles.cpp
  arguments/command_line.cpp
  arguments/flags.cpp
  arguments/operation_flags.cpp
  batch/batch.cpp
  batch/batch_parts.cpp
  batch/batch_plan.cpp
  batch/batch_recipe.cpp
  batch/batch_record.cpp
  batch/batch_shard.cpp
  batch/scan_names.cpp
  commands/all_series.cpp
  commands/convert.cpp
  commands/health.cpp
  commands/info.cpp
  commands/output_name.cpp
  commands/phantom.cpp
  commands/sample.cpp
  commands/scan_output.cpp
  commands/swapped_references.cpp
  commands/stats.cpp
  commands/target.cpp
  preview/contact_sheet.cpp
  preview/frame_picks.cpp
  preview/preview.cpp
  preview/thumbnails.cpp
  routes/daemon_files.cpp
  routes/daemon_routes.cpp
  routes/embedded_route.cpp
  routes/route.cpp
  routes/streamed_output.cpp
  terminal/console.cpp
  terminal/interrupt.cpp
  terminal/json_report.cpp
  terminal/parent.cpp
  terminal/passes.cpp
  terminal/progress.cpp)
target_link_libraries(restride_cli PUBLIC
  restride_option_syntax restride_engine restride_input restride_output restride_cpu
  restride_client
  CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::xxhash PNG::PNG TIFF::TIFF
  PRIVATE restride_opencv)
restride_program(restride main.cpp)
target_link_libraries(restride PRIVATE restride_cli restride_cuda)
# These run once per command, and their templates are slow to optimise.
set_source_files_properties(arguments/command_line.cpp terminal/json_report.cpp PROPERTIES COMPILE_OPTIONS -O1)
