# Runs after each `project()`. It lets CMake finish on a machine that has no GPU, and only a part of
# CUDA. What the project then needs of either is checked by the build itself.
include_guard(GLOBAL)

macro(kernelwright_finish)
  set(CMAKE_CUDA_ARCHITECTURES_NATIVE 80)
  set(CMAKE_HIP_ARCHITECTURES_NATIVE gfx942)
  foreach(name cublas cublasLt cufft curand cusolver cusparse nvrtc nvToolsExt cudart)
    foreach(target CUDA::${name} CUDA::${name}_static)
      if(NOT TARGET ${target})
        add_library(${target} INTERFACE IMPORTED GLOBAL)
        set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES ${name})
      endif()
    endforeach()
  endforeach()
endmacro()

if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL kernelwright_finish)
endif()
