# Runs after each `project()`. It lets CMake finish on a machine that has no GPU, and only a part of
# CUDA or ROCm. What the project then needs of them is checked by the build itself.
include_guard(GLOBAL)

# Adds a target such as CUDA::cublas, which brings the toolkit's headers and the library of that name.
function(kernelwright_add_absent target)
  if(NOT TARGET ${target})
    string(REGEX REPLACE "^.*::" "" library ${target})
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES ${library}
      INTERFACE_INCLUDE_DIRECTORIES "${KERNELWRIGHT_TOOLKIT_HEADERS}")
  endif()
endfunction()

macro(kernelwright_finish)
  set(CMAKE_CUDA_ARCHITECTURES_NATIVE 80)
  set(CMAKE_HIP_ARCHITECTURES_NATIVE gfx942)
  foreach(library cublas cublasLt cudart cufft curand cusolver cusparse nvrtc nvToolsExt)
    kernelwright_add_absent(CUDA::${library})
    kernelwright_add_absent(CUDA::${library}_static)
  endforeach()
endmacro()

foreach(kernelwright_target ${KERNELWRIGHT_ABSENT_TARGETS})
  kernelwright_add_absent(${kernelwright_target})
  # ROCm's libraries pass this on from hip::host.
  set_property(TARGET ${kernelwright_target} PROPERTY INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1)
endforeach()

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL kernelwright_finish)
endif()
