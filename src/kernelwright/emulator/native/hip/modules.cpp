#include "hip/modules.h"

#include <elf.h>

#include <cstring>
#include <fstream>
#include <mutex>
#include <set>
#include <sstream>

#include "engine/decoder.h"
#include "engine/memory.h"
#include "engine/records.h"
#include "hip/handles.h"
#include "hip/images.h"
#include "hip/registry.h"

namespace emulator::hip {
namespace {

constexpr char kNoModule[] = "the module was unloaded, or is not one";
// The symbol of a __managed__ variable's first value has this after the variable's name.
constexpr std::string_view kManagedSuffix = ".managed";

// Its code outlives it. The streams' history and the journal of a test may still name its kernels.
struct LoadedModule {
  const CodeObject* code;
  std::map<std::string, std::span<uint8_t>> managed = {};
};
using Modules = Handles<LoadedModule>;

// A hipFunction_t is the address of its kernel, so none is ever used for two.
struct Functions {
  std::mutex mutex;
  std::set<const void*> live;
};

// Never destroyed: kernels are still launched while the process exits.
Functions& functions() {
  static Functions& only = *new Functions;
  return only;
}

hipFunction_t handle_of(const Kernel& kernel) {
  std::lock_guard lock(functions().mutex);
  functions().live.insert(&kernel);
  return reinterpret_cast<hipFunction_t>(const_cast<Kernel*>(&kernel));
}

// The GPU code reaches a __managed__ variable through a pointer of that name.
bool place_managed_variables(LoadedModule& module) {
  for (const auto& [symbol, initial] : module.code->variables()) {
    if (!symbol.ends_with(kManagedSuffix)) continue;
    const std::string name = symbol.substr(0, symbol.size() - kManagedSuffix.size());
    auto* memory = static_cast<uint8_t*>(allocate(initial.size(), Space::managed));
    if (!memory) return false;
    std::ranges::copy(initial, memory);
    if (const auto slot = module.code->variable(name)) {
      std::memcpy(slot->data(), &memory, sizeof memory);
    }
    module.managed[name] = {memory, initial.size()};
  }
  return true;
}

// A sound program may try several images in turn, so one that HIP rejects is no fault.
hipError_t load(hipModule_t* handle, std::string_view image) {
  if (!handle) return finish(hipErrorInvalidValue, "the pointer for its answer is null");
  const Decoded decoded = decode_module(image);
  if (decoded.kind == kInvalidImage) return finish(hipErrorInvalidImage, decoded.text);
  if (decoded.kind == kLaunchFailed) {
    // From HIP 7 on, a bundle with no code for the GPU counts as invalid.
    const bool is_invalid = HIP_VERSION_MAJOR >= 7 && !image.starts_with(ELFMAG);
    return finish(is_invalid ? hipErrorInvalidImage : hipErrorNoBinaryForGpu, decoded.text);
  }
  LoadedModule module{CodeObject::load(decoded).release()};
  if (!module.code) return finish(hipErrorNotSupported);
  if (!place_managed_variables(module)) return finish(hipErrorOutOfMemory);
  return answer(handle, Modules::all().add<hipModule_t>(module));
}

// Does `work`, which ends the call, if `handle` is a module.
template <typename Work>
hipError_t with_module(hipModule_t handle, Work work) {
  const LoadedModule* module = Modules::all().find(handle);
  if (module) return work(*module);
  return finish(handle ? hipErrorNotFound : hipErrorInvalidResourceHandle, kNoModule);
}

}  // namespace

const Kernel* kernel_of(const void* function) {
  std::lock_guard lock(functions().mutex);
  return functions().live.contains(function) ? static_cast<const Kernel*>(function) : nullptr;
}

}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

extern "C" {

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  if (!image) return finish(hipErrorInvalidValue, "the image is null");
  return load(module, copy_image(image));
}

// HIP ignores the options too.
hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, unsigned, hipJitOption*,
                               void**) {
  return hipModuleLoadData(module, image);
}

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
  if (!path || !*path) return finish(hipErrorInvalidValue, "it names no file");
  std::ifstream file(path, std::ios::binary);
  if (!file) return finish(hipErrorFileNotFound, std::string(path) + " cannot be opened");
  std::ostringstream image;
  image << file.rdbuf();
  return load(module, image.view());
}

hipError_t hipModuleUnload(hipModule_t handle) {
  return with_module(handle, [&](const LoadedModule& module) {
    std::unique_lock lock(functions().mutex);
    for (const auto& [symbol, kernel] : module.code->kernels()) functions().live.erase(&kernel);
    lock.unlock();
    Modules::all().remove(handle);
    return finish(hipSuccess);
  });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t handle, const char* name) {
  if (!name || !*name) return finish(hipErrorInvalidValue, "it names no kernel");
  return with_module(handle, [&](const LoadedModule& module) {
    if (const Kernel* kernel = module.code->kernel(name)) {
      return answer(function, handle_of(*kernel));
    }
    return finish(hipErrorNotFound, std::string("the module has no kernel ") + name);
  });
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* start, size_t* bytes, hipModule_t handle,
                              const char* name) {
  if (!name || !*name) return finish(hipErrorInvalidValue, "it names no variable");
  if (!start && !bytes) return finish(hipErrorInvalidValue, "both of its answers are null");
  return with_module(handle, [&](const LoadedModule& module) {
    const auto memory =
        module.managed.contains(name) ? module.managed.at(name) : module.code->variable(name);
    if (!memory) return finish(hipErrorNotFound, std::string("the module has no variable ") + name);
    if (start) *start = memory->data();
    if (bytes) *bytes = memory->size();
    return finish(hipSuccess);
  });
}

hipError_t hipGetFuncBySymbol(hipFunction_t* function, const void* host_function) {
  const Kernel* kernel = nullptr;
  if (!function || find_kernel(host_function, kernel)) return finish(hipErrorInvalidDeviceFunction);
  return answer(function, handle_of(*kernel));
}

const char* hipKernelNameRef(const hipFunction_t function) {
  const Kernel* kernel = kernel_of(function);
  return kernel ? kernel->symbol.c_str() : nullptr;
}

const char* hipKernelNameRefByPtr(const void* host_function, hipStream_t) {
  const Kernel* kernel = nullptr;
  return find_kernel(host_function, kernel) ? nullptr : kernel->symbol.c_str();
}

#if HIP_VERSION >= 70'100'000
hipError_t hipModuleLoadFatBinary(hipModule_t* module, const void* bundle) {
  return hipModuleLoadData(module, bundle);
}

hipError_t hipModuleGetFunctionCount(unsigned* count, hipModule_t handle) {
  return with_module(handle, [&](const LoadedModule& module) {
    return answer(count, module.code->kernels().size());
  });
}
#endif

}  // extern "C"
