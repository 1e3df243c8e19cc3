#include "hip/launches.h"

#include <optional>
#include <utility>
#include <vector>

#include "engine/launch.h"
#include "engine/target.h"
#include "hip/registry.h"
#include "hip/streams.h"

namespace emulator::hip {
namespace {

// What <<<>>> was given. A kernel's arguments are evaluated later, and may launch kernels too.
thread_local std::vector<std::pair<Configuration, CallSite>> configurations;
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

// The errors of HIP 7, in the order of its checks. HIP 6 took most for an invalid value, as a
// launch from a module still does.
hipError_t configuration_error(const Kernel& kernel, const Configuration& asked, NamedBy named_by) {
  const hipError_t bad_size = HIP_VERSION_MAJOR >= 7 && named_by == NamedBy::host_function
                                  ? hipErrorInvalidConfiguration
                                  : hipErrorInvalidValue;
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
  if (!is_stream(asked.stream)) return finish(hipErrorInvalidValue, kNoStream, &site);
  const Kernel* kernel = nullptr;
  if (const hipError_t error = find_kernel(function, kernel)) return finish(error, {}, &site);
  return launch_kernel(*kernel, asked, arguments, site, NamedBy::host_function);
}

}  // namespace

hipError_t launch_kernel(const Kernel& kernel, const Configuration& asked, void** arguments,
                         const CallSite& site, NamedBy named_by) {
  const auto fail = [&](hipError_t error, std::string_view why = {}) {
    return finish(error, why, &site);
  };
  const bool takes_arguments =
      !kernel.arguments.empty() && !kernel.arguments[0].kind.starts_with("hidden_");
  if (takes_arguments && !arguments) return fail(hipErrorInvalidValue, "its arguments are null");
  if (asked.is_cooperative && !fits_all_at_once(kernel, asked)) {
    return fail(hipErrorCooperativeLaunchTooLarge);
  }
  const Dim3 grid{asked.grid.x, asked.grid.y, asked.grid.z};
  const Dim3 block{asked.block.x, asked.block.y, asked.block.z};
  std::lock_guard lock(device_in_use);
  Work work(kernel, asked.stream, site);
  const Outcome outcome =
      run({kernel, grid, block, asked.shared_bytes, arguments, asked.is_cooperative, &site});
  if (outcome == Outcome::done) {
    work.finish();
    return finish(hipSuccess);
  }
  if (outcome == Outcome::bad_configuration) {
    return fail(configuration_error(kernel, asked, named_by), describe_sizes(kernel, asked));
  }
  const hipError_t fault = fault_error(outcome);
  // Triton's launcher would make a SystemError of a launch that fails.
  return named_by == NamedBy::module_function ? defer_fault(fault) : finish_with_fault(fault);
}

#if HIP_VERSION_MAJOR >= 7
hipError_t take_attributes(std::span<const hipLaunchAttribute> attributes, Configuration& asked) {
  for (const hipLaunchAttribute& attribute : attributes) {
    if (attribute.id != hipLaunchAttributeCooperative) {
      return refuse("launch attribute " + std::to_string(attribute.id));
    }
    asked.is_cooperative = attribute.val.cooperative;
  }
  return hipSuccess;
}
#endif

}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                      hipStream_t stream) {
  configurations.push_back({{grid, block, shared_bytes, stream}, CallSite::in_cpp()});
  return finish(hipSuccess);
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                     hipStream_t* stream) {
  if (configurations.empty()) return finish(hipErrorMissingConfiguration);
  const auto [last, site] = configurations.back();
  configurations.pop_back();
  chevrons = site;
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
  return between_events(start, stop, stream, [&] {
    return hipLaunchKernel(function, grid, block, arguments, shared_bytes, stream);
  });
}

#if HIP_VERSION_MAJOR >= 7
hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* given, const void* function,
                              void** arguments) {
  if (!given) return finish(hipErrorInvalidValue);
  Configuration asked{given->gridDim, given->blockDim, given->dynamicSmemBytes, given->stream};
  const hipError_t error = take_attributes({given->attrs, given->numAttrs}, asked);
  return error ? error : launch(function, asked, arguments);
}
#endif

}  // extern "C"
