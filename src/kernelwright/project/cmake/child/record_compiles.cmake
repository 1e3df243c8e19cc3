# Usage: cmake -P record_compiles.cmake -- SCRIPT BUILD_TYPE...
# Runs scripts of FindCUDA and FindHIP dry. Each leaves SCRIPT.words: its language, its source and
# its flags, one to a line.
cmake_minimum_required(VERSION 3.19)

function(execute_process)
  cmake_parse_arguments(PARSE_ARGV 0 given "" RESULT_VARIABLE COMMAND)
  set(words "${given_COMMAND}")
  if(source_file IN_LIST words AND generated_file IN_LIST words)
    list(POP_FRONT words)
    list(REMOVE_ITEM words "${source_file}" -c -o "${generated_file}")
    set(language HIP)
    if(DEFINED CUDA_NVCC_EXECUTABLE)
      set(language CUDA)
    endif()
    list(JOIN words "\n" flags)
    file(WRITE "${script}.words" "${language}\n${source_file}\n${flags}")
  endif()
endfunction()

function(run_dry script build_configuration)
  set(generated_file "${script}.o")
  # What hipconfig would answer.
  set(HIP_PLATFORM amd)
  set(HIP_COMPILER clang)
  include("${script}")
endfunction()

math(EXPR last "${CMAKE_ARGC} - 2")
foreach(script_at RANGE 4 ${last} 2)
  math(EXPR type_at "${script_at} + 1")
  run_dry("${CMAKE_ARGV${script_at}}" "${CMAKE_ARGV${type_at}}")
endforeach()
