# Apart from the readers, so that the client library uploads exactly the files that they would open.
restride_library(paths literal.cpp paths.cpp)
target_link_libraries(restride_paths PUBLIC restride_core)
if(NOT RESTRIDE_PROGRAMS)
  return()
endif()

find_package(TIFF 4.5 REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(INPUT_LIBRARIES REQUIRED IMPORTED_TARGET libdeflate libzstd libxxhash)

restride_library(input
  array_source.cpp
  file_table.cpp
  npy.cpp
  numbering.cpp
  open_input.cpp
  opening.cpp
  raw.cpp
  tiff/chunk_table.cpp
  tiff/combine.cpp
  tiff/decompress.cpp
  tiff/dialect.cpp
  tiff/directory.cpp
  tiff/imagej.cpp
  tiff/libtiff_decoder.cpp
  tiff/lsm.cpp
  tiff/lzw.cpp
  tiff/micromanager.cpp
  tiff/old_jpeg.cpp
  tiff/ome.cpp
  tiff/ome_set.cpp
  tiff/ome_xml.cpp
  tiff/open_tiffs.cpp
  tiff/page_format.cpp
  tiff/page_index.cpp
  tiff/restride.cpp
  tiff/samples.cpp
  tiff/scan.cpp
  tiff/scanimage.cpp
  tiff/shaped.cpp
  tiff/stk.cpp
  tiff/tiff_source.cpp)
target_link_libraries(restride_input
  PUBLIC restride_core restride_paths
  PRIVATE TIFF::TIFF pugixml::pugixml PkgConfig::INPUT_LIBRARIES)
# Many small files that share their headers compile several times faster together.
set_target_properties(restride_input PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
