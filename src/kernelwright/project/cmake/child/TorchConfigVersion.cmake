include("${KERNELWRIGHT_TORCH_DIR}/TorchConfigVersion.cmake")
