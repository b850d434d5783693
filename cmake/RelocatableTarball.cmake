# CPack runs this between staging and packing. A .deb names its dependencies instead.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  execute_process(
    COMMAND ${CMAKE_CURRENT_LIST_DIR}/../scripts/make-relocatable ${CPACK_TEMPORARY_DIRECTORY}
    COMMAND_ERROR_IS_FATAL ANY)
endif()
