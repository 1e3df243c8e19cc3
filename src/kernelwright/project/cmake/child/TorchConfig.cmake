# The package of a torch without CUDA, followed by what that of a CUDA torch would add. Many
# projects leave it to `find_package(Torch)` to enable the language.
include("${KERNELWRIGHT_TORCH_DIR}/TorchConfig.cmake")
enable_language(CUDA)
find_package(CUDAToolkit QUIET)
set(CUDA_FOUND TRUE)
string(REGEX MATCH "^[0-9]+[.][0-9]+" CUDA_VERSION "${CMAKE_CUDA_COMPILER_VERSION}")
string(APPEND CMAKE_CUDA_FLAGS " --expt-relaxed-constexpr --expt-extended-lambda")
