# Each example checks its own result, and exits with 77 when there is no GPU.
function(restride_example name)
  restride_program(example-${name} ${name}.cu)
  target_link_libraries(example-${name} PRIVATE restride::kernels ${ARGN})
  add_test(NAME example.${name} COMMAND example-${name})
  set_tests_properties(example.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

if(RESTRIDE_HAS_CUDA)
  restride_example(flatten)
  if(TARGET CUDA::cublas)
    restride_example(cublas CUDA::cublas)
  endif()
endif()
