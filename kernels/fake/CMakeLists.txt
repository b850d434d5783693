restride_library(fake_device fake_device.cpp)
target_link_libraries(restride_fake_device PUBLIC restride_cpu PRIVATE restride_codec)

# Linked in place of restride_cuda, it makes `--backend cuda` the fake device.
restride_library(fake_cuda fake_cuda.cpp)
target_link_libraries(restride_fake_cuda PUBLIC restride_fake_device)
