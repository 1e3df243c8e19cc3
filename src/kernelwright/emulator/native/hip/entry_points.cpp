// Finding HIP's functions by name, as Triton does so that it need not link with HIP.
#include <dlfcn.h>

#include "hip/errors.h"

namespace emulator::hip {
namespace {

// HIP 6 changed hipDeviceProp_t, and gave the functions that take the new one this suffix.
std::string symbol_for(const std::string& name, int version) {
  const bool takes_properties = name == "hipGetDeviceProperties" || name == "hipChooseDevice";
  return takes_properties && version >= 600 ? name + "R0600" : name;
}

void* own_function(const std::string& symbol) {
  static void* const library = [] {
    Dl_info own;
    dladdr(reinterpret_cast<void*>(&own_function), &own);
    return dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }();
  void* function = dlsym(library, symbol.c_str());
  // Cleared, or the caller would take it for the failure of its own next dlsym.
  dlerror();
  return function;
}

}  // namespace
}  // namespace emulator::hip

using namespace emulator::hip;

extern "C" hipError_t hipGetProcAddress(const char* name, void** function, int version, uint64_t,
                                        hipDriverProcAddressQueryResult* result) {
  if (!name || !*name || !function) return finish(hipErrorInvalidValue);
  *function = own_function(symbol_for(name, version));
  if (result) {
    *result = *function ? HIP_GET_PROC_ADDRESS_SUCCESS : HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  if (*function) return finish(hipSuccess);
  return finish(hipErrorInvalidValue, std::string("this release of HIP has no ") + name);
}
