pkg_check_modules(CODEC_LIBRARIES REQUIRED IMPORTED_TARGET libdeflate libzstd)

restride_library(codec
  chunk.cpp
  codec.cpp
  deflate.cpp
  lzw.cpp
  packbits.cpp
  predictor.cpp
  samples.cpp
  zstd.cpp)
target_link_libraries(restride_codec PUBLIC restride_base PRIVATE PkgConfig::CODEC_LIBRARIES)
# Differences and byte swaps vectorise only at this level.
set_source_files_properties(predictor.cpp samples.cpp PROPERTIES COMPILE_OPTIONS -O3)
