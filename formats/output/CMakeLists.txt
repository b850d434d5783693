find_package(ZLIB REQUIRED)
pkg_check_modules(libdeflate REQUIRED IMPORTED_TARGET libdeflate)

restride_library(output
  flat_writer.cpp
  format.cpp
  npy_header.cpp
  npz_writer.cpp
  staged_output.cpp
  zip_records.cpp)
target_link_libraries(restride_output PUBLIC restride_core PRIVATE PkgConfig::libdeflate ZLIB::ZLIB)
