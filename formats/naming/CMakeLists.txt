restride_library(naming
  counter.cpp
  file_order.cpp
  find_layout.cpp
  layout.cpp
  name_grid.cpp
  name_text.cpp
  pattern.cpp
  place.cpp
  schemes/imagexpress.cpp
  schemes/leica.cpp
  schemes/metamorph.cpp
  schemes/micromanager.cpp
  schemes/opera.cpp
  schemes/plain_fields.cpp
  schemes/yokogawa.cpp
  sequences.cpp
  suggest_pattern.cpp)
target_link_libraries(restride_naming PUBLIC restride_store)
set_target_properties(restride_naming PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
