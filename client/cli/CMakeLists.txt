find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
# OpenCV's own CMake files come only with all of its modules.
find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)

restride_library(option_syntax option_syntax.cpp)
target_link_libraries(restride_option_syntax PUBLIC restride_core)

restride_program(restride
  batch.cpp
  batch_plan.cpp
  batch_record.cpp
  command_line.cpp
  console.cpp
  contact_sheet.cpp
  convert.cpp
  daemon_files.cpp
  flags.cpp
  frame_picks.cpp
  health.cpp
  info.cpp
  interrupt.cpp
  json_report.cpp
  main.cpp
  phantom.cpp
  preview.cpp
  progress.cpp
  route.cpp
  sample.cpp
  target.cpp
  thumbnails.cpp)
target_include_directories(restride SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
target_link_libraries(restride PRIVATE
  restride_option_syntax restride_engine restride_input restride_output restride_cpu restride_cuda
  restride_client
  CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::xxhash PNG::PNG TIFF::TIFF ${OPENCV_IMGPROC} ${OPENCV_CORE})
# These run once per command, and their templates are slow to optimise.
set_source_files_properties(command_line.cpp json_report.cpp PROPERTIES COMPILE_OPTIONS -O1)
