restride_library(engine
  backend_choice.cpp
  csr_writer.cpp
  decoded_copy.cpp
  dense_run.cpp
  engine.cpp
  executor.cpp
  item_run.cpp
  loader.cpp
  memory_pool.cpp
  references.cpp
  scratch_array.cpp
  spill.cpp
  system_limits.cpp)
target_link_libraries(restride_engine PUBLIC restride_plan)
# The byte swaps vectorise only at this level.
set_source_files_properties(loader.cpp PROPERTIES COMPILE_OPTIONS -O3)
