restride_test(engine device_test.cpp engine_test.cpp fold_test.cpp schedule_test.cpp)
target_link_libraries(engine_test PRIVATE restride_engine restride_fake_device restride_cuda)
# GoogleTest's header takes longer to compile than these files.
set_target_properties(engine_test PROPERTIES UNITY_BUILD ON)
