// HIP's errors as torch's exceptions, and the record of what the emulator lacks.
#include "engine/records.h"
#include "hip/unread_errors.h"
#include "torch/device.h"
#include "torch/gpu_names.h"

namespace emulator::device {

void refuse(const std::string& what) {
  record_fault({kNotEmulated, "the emulator lacks " + what});
  C10_THROW_ERROR(NotImplementedError, "The emulator lacks " + what + ".");
}

void check_index(c10::DeviceIndex index) {
  if (index != 0 && index != -1) refuse(c10::str("a second GPU (cuda:", int{index}, ")"));
}

}  // namespace emulator::device

namespace GPU_NAMESPACE {

using LineNumber = std::conditional_t<TORCH_SINCE(10), uint32_t, int>;

#if TORCH_SINCE(14)
// Only NVIDIA's driver keeps such a log.
CUDAErrorLogCapture::CUDAErrorLogCapture() noexcept = default;
std::string CUDAErrorLogCapture::get_error_log_suffix() noexcept { return ""; }

void c10_cuda_check_implementation(int32_t code, const char* file, const char* function,
                                   LineNumber line, bool, CUDAErrorLogCapture*) {
#else
void c10_cuda_check_implementation(int32_t code, const char* file, const char* function,
                                   LineNumber line, bool) {
#endif
  const auto error = static_cast<hipError_t>(code);
  if (error == hipSuccess) return;
  // Our runtime never returns these. NVIDIA's does, by the same numbers, to a library like
  // torchvision that came with a CUDA build of torch.
  if (error == hipErrorInsufficientDriver || error == hipErrorNoDevice) {
    emulator::device::refuse(c10::str("an NVIDIA GPU, which ", function, " in ", file, " needs"));
  }
  std::ignore = hipGetLastError();
  // The call that failed may be another than the one that is being checked.
  const std::string cause = emulator::hip::explain_error(error);
  throw c10::AcceleratorError(
      {function, file, static_cast<uint32_t>(line)}, code,
      c10::str("HIP error: ", hipGetErrorString(error), cause.empty() ? "" : " (" + cause + ")"));
}

// Advice on debugging, most of it about errors that are reported late. Here none is.
const char* get_cuda_check_suffix() noexcept { return ""; }
std::string get_cuda_error_help(hipError_t) noexcept { return ""; }

// TORCH_DSA_KERNEL_LAUNCH uses this registry. As in torch's wheels, it is turned off.
CUDAKernelLaunchRegistry::CUDAKernelLaunchRegistry() = default;

CUDAKernelLaunchRegistry& CUDAKernelLaunchRegistry::get_singleton_ref() {
  static CUDAKernelLaunchRegistry only;
  return only;
}

uint32_t CUDAKernelLaunchRegistry::insert(const char*, const char*, const uint32_t, const char*,
                                          const int32_t) {
  return 0;
}

DeviceAssertionsData* CUDAKernelLaunchRegistry::get_uvm_assertions_ptr_for_current_device() {
  return nullptr;
}

}  // namespace GPU_NAMESPACE
