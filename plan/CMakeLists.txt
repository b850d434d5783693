restride_library(plan
  blocking.cpp
  check_request.cpp
  items.cpp
  job_plan.cpp
  plan.cpp
  reference.cpp
  staging.cpp)
target_link_libraries(restride_plan PUBLIC restride_array restride_transform)
