// The ways to launch a kernel.
#include <optional>
#include <utility>
#include <vector>

#include "engine/launch.h"
#include "engine/target.h"
#include "hip/registry.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  hipStream_t stream;
  bool is_cooperative = false;
  // Only for <<<>>>.
  std::optional<CallSite> site = {};
};

// What <<<>>> was given. A kernel's arguments are evaluated later, and may launch kernels too.
thread_local std::vector<Configuration> configurations;
// Of the <<<>>> that is about to launch. By then the caller is a stub, at the kernel's own line.
thread_local std::optional<CallSite> chevrons;

uint64_t volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

bool fits_all_at_once(const Kernel& kernel, const Configuration& asked) {
  const uint64_t threads = volume(asked.block);
  // A block of a size that is not allowed is refused later, for that reason.
  if (threads == 0 || threads > kernel.max_threads) return true;
  const uint64_t most = uint64_t{target().compute_units} *
                        blocks_per_compute_unit(kernel, threads, asked.shared_bytes);
  if (volume(asked.grid) <= most) return true;
  record_fault({kLaunchFailed,
                "a cooperative launch has " + std::to_string(volume(asked.grid)) +
                    " blocks, but the GPU holds only " + std::to_string(most) + " at a time",
                kernel.name()});
  return false;
}

// The errors of HIP 7, in the order of its checks. HIP 6 took most for an invalid value.
hipError_t configuration_error(const Kernel& kernel, const Configuration& asked) {
  const hipError_t bad_size =
      HIP_VERSION_MAJOR >= 7 ? hipErrorInvalidConfiguration : hipErrorInvalidValue;
  const uint64_t threads = volume(asked.block);
  if (volume(asked.grid) == 0 || threads == 0) return bad_size;
  if (asked.shared_bytes + kernel.shared_bytes > target().lds_bytes) return hipErrorInvalidValue;
  if (threads > kMaxThreads) return bad_size;
  return threads > kernel.max_threads ? hipErrorLaunchFailure : hipErrorInvalidConfiguration;
}

std::string describe_sizes(const Kernel& kernel, const Configuration& asked) {
  return kernel.name() + " was launched with " + std::to_string(volume(asked.grid)) +
         " blocks of " + std::to_string(volume(asked.block)) + " threads";
}

hipError_t fault_error(Outcome outcome) {
  if (outcome == Outcome::bad_address) return hipErrorIllegalAddress;
  if (outcome == Outcome::timed_out) return hipErrorLaunchTimeOut;
  return outcome == Outcome::not_emulated ? hipErrorNotSupported : hipErrorLaunchFailure;
}

hipError_t launch(const void* function, const Configuration& asked, void** arguments) {
  const CallSite site = chevrons ? *std::exchange(chevrons, {}) : CallSite::in_cpp();
  const auto fail = [&](hipError_t error, std::string_view why = {}) {
    return finish(error, why, &site);
  };
  if (!is_stream(asked.stream)) return fail(hipErrorInvalidValue, kNoStream);
  const Kernel* kernel = nullptr;
  if (const hipError_t error = find_kernel(function, kernel)) return fail(error);
  const bool takes_arguments =
      !kernel->arguments.empty() && !kernel->arguments[0].kind.starts_with("hidden_");
  if (takes_arguments && !arguments) return fail(hipErrorInvalidValue, "its arguments are null");
  if (asked.is_cooperative && !fits_all_at_once(*kernel, asked)) {
    return fail(hipErrorCooperativeLaunchTooLarge);
  }
  const Dim3 grid{asked.grid.x, asked.grid.y, asked.grid.z};
  const Dim3 block{asked.block.x, asked.block.y, asked.block.z};
  std::lock_guard lock(device_in_use);
  Work work(*kernel, asked.stream, site);
  const Outcome outcome =
      run({*kernel, grid, block, asked.shared_bytes, arguments, asked.is_cooperative});
  if (outcome == Outcome::done) {
    work.finish();
    return finish(hipSuccess);
  }
  if (outcome == Outcome::bad_configuration) {
    return fail(configuration_error(*kernel, asked), describe_sizes(*kernel, asked));
  }
  return finish_with_fault(fault_error(outcome));
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                      hipStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream, false, CallSite::in_cpp()});
  return finish(hipSuccess);
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                     hipStream_t* stream) {
  if (configurations.empty()) return finish(hipErrorMissingConfiguration);
  const Configuration last = configurations.back();
  configurations.pop_back();
  chevrons = last.site;
  *grid = last.grid;
  *block = last.block;
  *shared_bytes = last.shared_bytes;
  return answer(stream, last.stream);
}

hipError_t hipLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                           size_t shared_bytes, hipStream_t stream) {
  return launch(function, {grid, block, shared_bytes, stream}, arguments);
}

hipError_t hipLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                      unsigned shared_bytes, hipStream_t stream) {
  return launch(function, {grid, block, shared_bytes, stream, true}, arguments);
}

hipError_t hipExtLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                              size_t shared_bytes, hipStream_t stream, hipEvent_t start,
                              hipEvent_t stop, int) {
  hipError_t status = start ? hipEventRecord(start, stream) : hipSuccess;
  if (!status) status = hipLaunchKernel(function, grid, block, arguments, shared_bytes, stream);
  return !status && stop ? hipEventRecord(stop, stream) : status;
}

#if HIP_VERSION_MAJOR >= 7
hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* given, const void* function,
                              void** arguments) {
  if (!given) return finish(hipErrorInvalidValue);
  Configuration asked{given->gridDim, given->blockDim, given->dynamicSmemBytes, given->stream};
  for (const hipLaunchAttribute& attribute : std::span(given->attrs, given->numAttrs)) {
    if (attribute.id != hipLaunchAttributeCooperative) {
      return refuse("launch attribute " + std::to_string(attribute.id));
    }
    asked.is_cooperative = attribute.val.cooperative;
  }
  return launch(function, asked, arguments);
}
#endif

}  // extern "C"
