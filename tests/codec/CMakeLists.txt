restride_test(codec codec_test.cpp)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
target_link_libraries(codec_test PRIVATE restride_codec PkgConfig::ZSTD)
