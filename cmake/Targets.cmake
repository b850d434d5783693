# One target per module, so that a wrong dependency fails to link.

function(restride_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  # No contraction: both back ends must round each step once to give the same bits.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off>
    $<$<COMPILE_LANGUAGE:CUDA>:--fmad=false -Xcompiler=-Wall,-Wextra>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${RESTRIDE_WERROR})
endfunction()

# restride_library(name sources...) makes restride_<name>.
function(restride_library name)
  add_library(restride_${name} STATIC ${ARGN})
  restride_configure(restride_${name})
endfunction()

function(restride_program name)
  add_executable(${name} ${ARGN})
  restride_configure(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
