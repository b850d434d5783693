find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
# The shared library would load curl and TLS at every start.
set(HDF5_USE_STATIC_LIBRARIES ON)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
pkg_check_modules(OUTPUT_LIBRARIES REQUIRED IMPORTED_TARGET libdeflate libisal libzstd)

restride_library(output
  compressor.cpp
  flat_writer.cpp
  format.cpp
  hdf5/h5_writer.cpp
  hdf5/hdf5_layout.cpp
  json_metadata.cpp
  lzw_encoder.cpp
  mat_writer.cpp
  npz_writer.cpp
  sink_receiver.cpp
  staged_output.cpp
  tiff/tiff_layout.cpp
  tiff/tiff_writer.cpp
  tiling.cpp
  zarr/chunking.cpp
  zarr/shard_files.cpp
  zarr/zarr_sink.cpp
  zip_records.cpp)
target_include_directories(restride_output SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(restride_output
  PUBLIC restride_core
  PRIVATE PkgConfig::OUTPUT_LIBRARIES ZLIB::ZLIB nlohmann_json::nlohmann_json ${HDF5_LIBRARIES})
# Many small files that share their headers compile several times faster together.
set_target_properties(restride_output PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
# This runs once per output, and its templates are slow to optimise.
set_source_files_properties(json_metadata.cpp PROPERTIES COMPILE_OPTIONS -O1)
# The predictor vectorises only at this level.
set_source_files_properties(tiff/tiff_writer.cpp PROPERTIES COMPILE_OPTIONS -O3)
