// One kernel that runs the programs of tests/support/race_programs.py.
#include "../scenarios.h"

constexpr int kBlocks = 3, kWaves = 3, kMaxSteps = 24, kMemoryBytes = 1280, kMaxFlags = 64;

struct Step {
  enum { end, read, write, add, barrier, fence, signal, wait, lock, unlock, delay } action;
  int is_shared, offset, size, lanes, value;
};

struct RaceProgram {
  Step steps[kBlocks][kWaves][kMaxSteps];
};

template <typename T>
__device__ __forceinline__ void move(const Step& step, char* memory, uint4* out) {
  T* place = reinterpret_cast<T*>(memory + step.offset) + __lane_id();
  T value;
  if (step.action == Step::read) {
    *reinterpret_cast<T*>(out) = *place;
  } else {
    __builtin_memset(&value, step.value, sizeof value);
    *place = value;
  }
}

__device__ __forceinline__ void use(const Step& step, char* memory, int* lock, uint4* out) {
  using Quad = int __attribute__((vector_size(16)));
  if (step.action == Step::lock) {
    while (atomicCAS(lock, 0, 1)) __builtin_amdgcn_s_sleep(1);
  } else if (step.action == Step::unlock) {
    atomicExch(lock, 0);
  } else if (step.action == Step::add) {
    atomicAdd(reinterpret_cast<int*>(memory + step.offset) + __lane_id(), 0x01010101);
  } else {
    if (step.size == 1) move<char>(step, memory, out);
    if (step.size == 2) move<short>(step, memory, out);
    if (step.size == 4) move<int>(step, memory, out);
    if (step.size == 8) move<long>(step, memory, out);
    if (step.size == 16) move<Quad>(step, memory, out);
  }
  // This keeps the compiler from merging the code for the two memories.
  asm volatile("; %0" : : "v"(memory) : "memory");
}

// Flag 0 is the lock.
__global__ void interpret(const RaceProgram* program, char* global, int* flags, uint4* out) {
  __shared__ alignas(16) char shared[kMemoryBytes];
  __shared__ int lock;
  for (int byte = threadIdx.x; byte < kMemoryBytes; byte += blockDim.x) shared[byte] = 0;
  lock = 0;
  __syncthreads();
  out += blockIdx.x * blockDim.x + threadIdx.x;
  const int wave = __builtin_amdgcn_readfirstlane(threadIdx.x / 64);
  for (const Step step : program->steps[blockIdx.x][wave]) {
    int* const flag = flags + step.offset;
    if (step.action == Step::end) return;
    if (step.action == Step::barrier) __syncthreads();
    if (step.action == Step::fence) __threadfence();
    if (__lane_id() >= step.lanes) continue;
    if (step.action == Step::delay) {
      for (int turn = 0; turn < step.value; ++turn) asm volatile("");
    } else if (step.action == Step::signal && step.value) {
      atomicAdd(flag, 1);
    } else if (step.action == Step::signal) {
      __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    } else if (step.action == Step::wait) {
      while (!__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {
        __builtin_amdgcn_s_sleep(1);
      }
    } else if (step.is_shared) {
      use(step, shared, &lock, out);
    } else {
      use(step, global, flags, out);
    }
  }
}

void run_program(const RaceProgram& program) {
  RaceProgram* copy = on_device<RaceProgram>(1);
  OK(hipMemcpy(copy, &program, sizeof program, hipMemcpyHostToDevice));
  interpret<<<kBlocks, 64 * kWaves>>>(copy, zeroed<char>(kMemoryBytes), zeroed(kMaxFlags),
                                      on_device<uint4>(kBlocks * kWaves * 64));
}
