# restride_fuzzer(name libraries...) makes bin/<name>_fuzzer from <name>_fuzzer.cpp.
function(restride_fuzzer name)
  restride_program(${name}_fuzzer ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

restride_library(input_harness input_harness.cpp)
target_link_libraries(restride_input_harness PUBLIC restride_input)
restride_fuzzer(tiff restride_input_harness)
restride_fuzzer(npy restride_input_harness)
restride_fuzzer(options restride_option_syntax)
restride_fuzzer(plan restride_engine restride_cpu)
target_sources(plan_fuzzer PRIVATE fuzzed_job.cpp pattern_source.cpp)
