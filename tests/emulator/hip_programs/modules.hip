// HIP's module calls, and hipRTC. The second argument is a file with the code of
// module_kernels.hip.
#include <hip/hip_ext.h>
#include <hip/hiprtc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "scenarios.h"

const char* path;

std::string image() {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

// The memory after the copy cannot be read.
const void* at_the_end_of_memory(const std::string& bytes) {
  const size_t room = (bytes.size() + 4095) / 4096 * 4096;
  auto* pages = (char*)mmap(0, room + 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + room, 4096, PROT_NONE);
  return std::memcpy(pages + room - bytes.size(), bytes.data(), bytes.size());
}

struct Loaded {
  explicit Loaded(const char* name = "fill", const std::string& bytes = image()) {
    OK(hipModuleLoadData(&module, at_the_end_of_memory(bytes)));
    OK(hipModuleGetFunction(&function, module, name));
  }

  hipError_t launch(unsigned blocks, unsigned threads = 64, hipStream_t stream = nullptr) {
    return hipModuleLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, each, nullptr);
  }

  // Whether the first threads have done their work, and no others. It clears the result.
  bool has_filled(int threads) {
    Ints expected(128);
    for (int index = 0; index < threads; ++index) expected[index] = 7 + 3 * index;
    return on_host(given.out, 128) == expected && !hipMemset(given.out, 0, 128 * sizeof(int));
  }

  hipModule_t module;
  hipFunction_t function;
  struct {
    char step = 3;
    int* out = zeroed(128);
    long base = 7;
  } given;
  void* each[3] = {&given.step, &given.out, &given.base};
};

SCENARIO(loads) {
  Loaded fill;
  EXPECT(!fill.launch(2) && fill.has_filled(128));
  OK(hipModuleLoad(&fill.module, path));
  OK(hipModuleGetFunction(&fill.function, fill.module, "fill"));
  EXPECT(!fill.launch(1) && fill.has_filled(64));
}

SCENARIO(cut_off) {
  hipModule_t module;
  const std::string whole = image();
  for (const size_t kept : {size_t{2}, size_t{6}, size_t{40}, whole.size() / 2, whole.size() - 9}) {
    const void* part = at_the_end_of_memory(whole.substr(0, kept));
    EXPECT(hipModuleLoadData(&module, part) == hipErrorInvalidImage);
  }
}

SCENARIO(damaged) {
  hipModule_t module;
  EXPECT(hipModuleLoad(&module, path) == hipErrorInvalidImage);
}

SCENARIO(for_another_target) {
  hipModule_t module;
  const bool is_invalid = HIP_VERSION_MAJOR >= 7 && !image().starts_with("\177ELF");
  EXPECT(hipModuleLoad(&module, path) ==
         (is_invalid ? hipErrorInvalidImage : hipErrorNoBinaryForGpu));
}

SCENARIO(grid_too_high) {
  Loaded count("count");
  EXPECT(hipModuleLaunchKernel(count.function, 1, 65537, 1, 1, 1, 1, 0, 0, 0, 0) ==
         hipErrorInvalidValue);
}

SCENARIO(not_images) {
  hipModule_t module;
  EXPECT(hipModuleLoadData(&module, ".version 8.0\n.target sm_90") == hipErrorInvalidImage);
  EXPECT(hipModuleLoad(&module, "/proc/self/exe") == hipErrorInvalidImage);
  EXPECT(hipModuleLoad(&module, "/no/such/file") == hipErrorFileNotFound);
  EXPECT(hipModuleLoadData(&module, nullptr) == hipErrorInvalidValue);
}

SCENARIO(ways_to_launch) {
  Loaded fill;
  const hipFunction_t function = fill.function;
  size_t bytes = sizeof fill.given;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &fill.given, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                   &bytes, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLaunchKernel(function, 2, 1, 1, 64, 1, 1, 0, 0, nullptr, extra));
  EXPECT(fill.has_filled(128));
  OK(hipModuleLaunchCooperativeKernel(function, 1, 1, 1, 64, 1, 1, 0, 0, fill.each));
  EXPECT(fill.has_filled(64));
  OK(hipExtModuleLaunchKernel(function, 128, 1, 1, 64, 1, 1, 0, 0, fill.each, nullptr));
  EXPECT(fill.has_filled(128));
  OK(hipHccModuleLaunchKernel(function, 5, 1, 1, 64, 1, 1, 0, 0, nullptr, extra));
  EXPECT(fill.has_filled(5));
#if HIP_VERSION_MAJOR >= 7
  const HIP_LAUNCH_CONFIG sizes{1, 1, 1, 9, 1, 1};
  EXPECT(!hipDrvLaunchKernelEx(&sizes, function, fill.each, nullptr) && fill.has_filled(9));
#endif
  for (const hipError_t error :
       {fill.launch(0), hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, fill.each, extra),
        hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra + 2),
        hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr),
        hipExtModuleLaunchKernel(function, 100, 1, 1, 64, 1, 1, 0, 0, fill.each, nullptr)}) {
    EXPECT(error == hipErrorInvalidValue && fill.has_filled(0));
  }
}

SCENARIO(variables) {
  Loaded count("count"), second("count");
  void *table, *launches;
  size_t bytes;
  OK(hipModuleGetGlobal(&table, &bytes, count.module, "table"));
  EXPECT(bytes == 12 && on_host((int*)table, 3) == Ints{4, 5, 6});
  OK(hipMemset(table, 1, bytes));
  OK(hipModuleGetGlobal(&launches, &bytes, second.module, "launches"));
  OK(second.launch(1, 1));
  EXPECT(!hipDeviceSynchronize() && bytes == 4 && *(int*)launches == 15);
  EXPECT(hipModuleGetGlobal(&table, &bytes, count.module, "absent") == hipErrorNotFound);
}

__global__ void linked(char, int* out, long base) { *out = base; }

SCENARIO(questions) {
  Loaded fill;
  int value, blocks;
  OK(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, fill.function));
  EXPECT(value == 64 && hipKernelNameRef(fill.function) == std::string("fill"));
  OK(hipFuncSetAttribute(fill.function, hipFuncAttributeMaxDynamicSharedMemorySize, 65536));
  OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, fill.function, 64, 20000));
  EXPECT(blocks == 3);
  OK(hipModuleOccupancyMaxPotentialBlockSize(&blocks, &value, fill.function, 65536, 64));
  EXPECT(blocks == 304 && value == 64);
  EXPECT(hipModuleGetFunction(&fill.function, fill.module, "absent") == hipErrorNotFound);
  OK(hipGetFuncBySymbol(&fill.function, (void*)linked));
  EXPECT(!fill.launch(1, 1) && fill.has_filled(1));

  void* found;
  OK(hipPointerGetAttribute(&found, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, fill.given.out + 5));
  EXPECT(found == fill.given.out);
  EXPECT(hipPointerGetAttribute(&found, HIP_POINTER_ATTRIBUTE_DEVICE_POINTER, &value) ==
         hipErrorInvalidValue);
  OK(hipGetProcAddress("hipGetDeviceProperties", &found, HIP_VERSION, 0, nullptr));
  EXPECT(found == hipGetDevicePropertiesR0600);
  EXPECT(hipGetProcAddress("hipAbsent", &found, HIP_VERSION, 0, nullptr) == hipErrorInvalidValue);
}

SCENARIO(in_forks_and_with_no_descriptors) {
  Loaded first;
  for (int child = 0; child < 2; ++child) {
    if (fork()) continue;
    for (int turn = 0; turn < 5; ++turn) Loaded again;
    _exit(0);
  }
  // It would wait for ever if the decoder were a child too.
  for (int status; wait(&status) > 0;) EXPECT(status == 0);
  for (int file = 3; file < 64; ++file) close(file);
  loads();
}

SCENARIO(fault) {
  Loaded fill;
  OK(fill.launch(3));
  EXPECT(hipDeviceSynchronize() == hipErrorIllegalAddress);
  OK(hipDeviceSynchronize());
}

SCENARIO(race_with_an_unloaded_kernel) {
  Loaded fill;
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  OK(hipDeviceSynchronize());
  OK(fill.launch(1, 64, stream));
  OK(hipModuleUnload(fill.module));
  EXPECT(fill.launch(1) == hipErrorInvalidResourceHandle);
  EXPECT(hipModuleUnload(fill.module) == hipErrorNotFound);
  OK(hipMemset(fill.given.out, 0, 4));
}

template <typename Size, typename Content>
std::string part_of(hiprtcProgram program, Size size, Content content) {
  size_t bytes;
  EXPECT(!size(program, &bytes));
  std::string part(bytes, '\0');
  EXPECT(!content(program, part.data()));
  return part;
}

SCENARIO(compiles) {
  const char* source = R"(
    #include "parts/scaled.h"
    template <typename T>
    __global__ void fill(char step, T* out, long base) { out[threadIdx.x] = base + scaled(step); })";
  const char* header = "__device__ int scaled(int step) { return step * THREAD; }";
  const char *header_name = "parts/scaled.h", *option = "-DTHREAD=threadIdx.x", *name;
  hiprtcProgram program;
  EXPECT(!hiprtcCreateProgram(&program, source, "a \"b\".cu", 1, &header, &header_name));
  EXPECT(!hiprtcAddNameExpression(program, "&fill<int>"));
  EXPECT(!hiprtcCompileProgram(program, 1, &option));
  EXPECT(hiprtcGetLoweredName(program, "fill<long>", &name) ==
         HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
  EXPECT(!hiprtcGetLoweredName(program, "fill<int>", &name));
  Loaded fill(name, part_of(program, hiprtcGetCodeSize, hiprtcGetCode));
  EXPECT(!fill.launch(1) && fill.has_filled(64) && !hiprtcDestroyProgram(&program));
  EXPECT(hiprtcCompileProgram(program, 0, nullptr) == HIPRTC_ERROR_INVALID_PROGRAM);
}

SCENARIO(does_not_compile) {
  hiprtcProgram program;
  EXPECT(hiprtcCreateProgram(&program, "", "a.cu", 0, 0, 0) == HIPRTC_ERROR_INVALID_INPUT);
  EXPECT(!hiprtcCreateProgram(&program, "\n__global__ void k() { absent(); }", "a.cu", 0, 0, 0));
  const std::string status = hiprtcGetErrorString(hiprtcCompileProgram(program, 0, nullptr));
  const std::string log = part_of(program, hiprtcGetProgramLogSize, hiprtcGetProgramLog);
  EXPECT(status == "HIPRTC_ERROR_COMPILATION" && log.starts_with("a.cu:2:23: error: use of"));
}

SCENARIO(links) {
  hiprtcLinkState state;
  EXPECT(hiprtcLinkCreate(0, nullptr, nullptr, &state) != HIPRTC_SUCCESS);
}

int main(int, char** words) {
  path = words[2];
  scenarios.at(words[1])();
}
