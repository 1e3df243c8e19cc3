// Tells test.run that a library launched a kernel on a real GPU. With --wrap=NAME the linker sends
// the library's own calls of NAME here, and nobody else's.
#include <cstddef>
#include <cstdio>
#include <cstdlib>

struct LaunchSize {
  unsigned x, y, z;
};

static void report_launch() {
  [[maybe_unused]] static const bool once = [] {
    const char* path = std::getenv("_KERNELWRIGHT_LAUNCHED");
    std::FILE* file = path ? std::fopen(path, "a") : nullptr;
    return file && std::fclose(file) == 0;
  }();
}

// Weak, since no release of a runtime has all of these functions.
#define FORWARD(name, parameters, arguments)                                      \
  extern "C" __attribute__((weak)) int __real_##name parameters;                  \
  extern "C" __attribute__((visibility("hidden"))) int __wrap_##name parameters { \
    report_launch();                                                              \
    return __real_##name arguments;                                               \
  }
#define WATCH(name)                                                                       \
  FORWARD(name,                                                                           \
          (void* kernel, LaunchSize grid, LaunchSize block, void** values, size_t shared, \
           void* stream),                                                                 \
          (kernel, grid, block, values, shared, stream))
#define WATCH_CONFIGURED(name) \
  FORWARD(name, (void* config, void* kernel, void** values), (config, kernel, values))

#ifdef __HIP_PLATFORM_AMD__
WATCH(hipLaunchKernel)
WATCH(hipLaunchKernel_spt)
WATCH(hipLaunchCooperativeKernel)
WATCH(hipLaunchCooperativeKernel_spt)
WATCH_CONFIGURED(hipLaunchKernelExC)
#else
WATCH(cudaLaunchKernel)
WATCH(cudaLaunchKernel_ptsz)
WATCH(__cudaLaunchKernel)
WATCH(__cudaLaunchKernel_ptsz)
WATCH(cudaLaunchCooperativeKernel)
WATCH(cudaLaunchCooperativeKernel_ptsz)
WATCH_CONFIGURED(cudaLaunchKernelExC)
WATCH_CONFIGURED(cudaLaunchKernelExC_ptsz)
#endif
