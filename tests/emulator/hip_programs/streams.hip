// Races between streams and with the host. A scenario whose name starts with `sound_` has none.
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "scenarios.h"

constexpr int kPageInts = 1024;

__global__ void fill(int* out, int value, int step = 1) { out[threadIdx.x * step] = value; }
__global__ void twice(int* out, const int* in) { out[threadIdx.x] = 2 * in[threadIdx.x]; }
__global__ void first_of(int* out, const int* __restrict__ in) { *out = *in; }
__global__ void count(int* total) { atomicAdd(total, 1); }

__global__ void count_by_swaps(int* total) {
  for (int old = *total, seen; (seen = atomicCAS(total, old, old + 1)) != old;) old = seen;
}

__global__ void publish(int* data, int* flag) {
  *data = 7;
  __threadfence_system();
  atomicExch_system(flag, 1);
}

__global__ void consume(int* out, const int* data, int* flag) {
  while (!atomicAdd(flag, 0)) {
  }
  __threadfence();
  *out = *data;
}

__device__ int table[4];
__global__ void read_table(int* out) { out[threadIdx.x] = table[threadIdx.x]; }

hipStream_t new_stream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

int* zeros(int count = kPageInts) {
  int* memory = on_device(count);
  OK(hipMemset(memory, 0, count * sizeof(int)));
  OK(hipDeviceSynchronize());
  return memory;
}

int* pinned(int count) {
  int* memory;
  OK(hipHostMalloc(&memory, count * sizeof(int)));
  std::fill_n(memory, count, 0);
  return memory;
}

int* managed(int count) {
  int* memory;
  OK(hipMallocManaged(&memory, count * sizeof(int)));
  std::fill_n(memory, count, 0);
  return memory;
}

int peek(const volatile int* address) { return *address; }

// Writes on one stream and reads on another, with `between` to order them or not.
template <typename Between>
void write_then_read(Between between) {
  int *x = zeros(), *y = zeros();
  const hipStream_t writer = new_stream(), reader = new_stream();
  fill<<<1, 64, 0, writer>>>(x, 1);
  between(writer);
  twice<<<1, 64, 0, reader>>>(y, x);
}

SCENARIO(stream_made_after_the_write) {
  int *x = zeros(), *y = zeros();
  fill<<<1, 64>>>(x, 1);
  twice<<<1, 64, 0, new_stream()>>>(y, x);
}

SCENARIO(scalar_load) {
  int *x = zeros(), *y = zeros();
  fill<<<1, 64>>>(x, 1);
  first_of<<<1, 64, 0, new_stream()>>>(y, x);
}

SCENARIO(memset_does_not_wait) {
  int* x = on_device(64);
  OK(hipMemset(x, 0, 256));
  fill<<<1, 64, 0, new_stream()>>>(x, 1);
}

SCENARIO(copy_on_the_device_does_not_wait) {
  int *x = zeros(), *y = zeros();
  OK(hipMemcpy(x, y, 256, hipMemcpyDeviceToDevice));
  fill<<<1, 64, 0, new_stream()>>>(y, 1);
}

SCENARIO(copy_waits_only_for_its_stream) {
  int* x = zeros();
  fill<<<1, 64, 0, new_stream()>>>(x, 1);
  on_host(x, 64);
}

SCENARIO(symbol_in_use) {
  const int values[4] = {1, 2, 3, 4};
  read_table<<<1, 4, 0, new_stream()>>>(zeros());
  OK(hipMemcpyToSymbol(table, values, sizeof values));
}

SCENARIO(freed_on_another_stream) {
  int* x = zeros();
  fill<<<1, 64, 0, new_stream()>>>(x, 1);
  OK(hipFreeAsync(x, new_stream()));
}

SCENARIO(atomic_and_plain) {
  int *x = zeros(), *y = zeros();
  count<<<1, 64, 0, new_stream()>>>(x);
  twice<<<1, 64, 0, new_stream()>>>(y, x);
}

SCENARIO(read_of_the_value_that_was_there) {
  int *x = zeros(), *y = zeros();
  twice<<<1, 64, 0, new_stream()>>>(y, x);
  fill<<<1, 64, 0, new_stream()>>>(x, 0);
}

SCENARIO(per_thread_streams) {
  int *x = zeros(), *y = zeros();
  OK(hipMemsetAsync_spt(x, 1, 256, nullptr));
  std::thread([&] { twice<<<1, 64, 0, hipStreamPerThread>>>(y, x); }).join();
}

SCENARIO(among_many_launches) {
  int *x = zeros(64 * 300), *y = zeros();
  hipEvent_t event;
  OK(hipEventCreate(&event));
  for (int column = 0; column < 300; ++column) {
    fill<<<1, 64>>>(x + column, 1, 300);
    OK(hipEventRecord(event));
  }
  twice<<<1, 1, 0, new_stream()>>>(y, x + 150);
}

SCENARIO(host_reads_pinned) {
  int* result = pinned(3);
  OK(hipMemcpyAsync(result, zeros(), 12, hipMemcpyDeviceToHost));
  EXPECT(peek(result + 2) == 0);
}

SCENARIO(host_writes_pinned) {
  int* source = pinned(3 * kPageInts);
  OK(hipMemcpyAsync(zeros(), source + kPageInts, 4096, hipMemcpyHostToDevice));
  source[kPageInts + 5] = 1;
}

SCENARIO(host_reads_managed) {
  int* x = managed(64);
  fill<<<1, 64, 0, new_stream()>>>(x, 5);
  OK(hipStreamSynchronize(nullptr));
  EXPECT(peek(x) == 5);
}

SCENARIO(host_reads_device) {
  int* x = zeros();
  fill<<<1, 1>>>(x + 9, 5);
  EXPECT(peek(x + 9) == 5);
}

SCENARIO(host_reads_a_counter) {
  int* total = managed(1);
  count<<<1, 64>>>(total);
  EXPECT(peek(total) == 64);
}

SCENARIO(sound_after_query) {
  write_then_read([](hipStream_t writer) { OK(hipStreamQuery(writer)); });
}

SCENARIO(sound_after_free) {
  write_then_read([](hipStream_t) { OK(hipFree(on_device(1))); });
}

SCENARIO(sound_after_destroy) {
  write_then_read([](hipStream_t writer) { OK(hipStreamDestroy(writer)); });
}

SCENARIO(sound_after_callback) {
  write_then_read([](hipStream_t writer) { OK(hipLaunchHostFunc(writer, [](void*) {}, nullptr)); });
}

SCENARIO(sound_after_another_threads_wait) {
  write_then_read([](hipStream_t writer) { std::thread(hipStreamSynchronize, writer).join(); });
}

SCENARIO(sound_after_pageable_copy) {
  write_then_read([](hipStream_t writer) {
    int value = 0;
    OK(hipMemcpyAsync(on_device(1), &value, 4, hipMemcpyHostToDevice, writer));
  });
}

SCENARIO(sound_atomics) {
  int* total = zeros();
  count<<<2, 64, 0, new_stream()>>>(total);
  count_by_swaps<<<1, 1, 0, new_stream()>>>(total);
  count<<<2, 64, 0, new_stream()>>>(total);
}

SCENARIO(sound_one_same_flag) {
  int* flag = zeros();
  for (int each = 0; each < 3; ++each) fill<<<1, 1, 0, new_stream()>>>(flag, 1);
}

SCENARIO(sound_flag_between_kernels) {
  int *data = zeros(), *flag = zeros(), *out = zeros();
  publish<<<1, 1, 0, new_stream()>>>(data, flag);
  consume<<<1, 1, 0, new_stream()>>>(out, data, flag);
}

SCENARIO(sound_host_polls) {
  int *data = pinned(1), *flag = pinned(1);
  publish<<<1, 1>>>(data, flag);
  while (!peek(flag)) {
  }
  EXPECT(peek(data) == 7);
}

SCENARIO(sound_host_reads_a_source) {
  int* source = pinned(kPageInts);
  OK(hipMemcpyAsync(zeros(), source, 4096, hipMemcpyHostToDevice));
  EXPECT(peek(source) == 0);
}

SCENARIO(sound_host_uses_the_rest_of_a_page) {
  int *buffer = pinned(2 * kPageInts), *rest = buffer + kPageInts + 100, ends[2];
  OK(hipMemcpyAsync(buffer, zeros(2 * kPageInts), 4096 + 400, hipMemcpyDeviceToHost));
  *rest = 3;
  EXPECT(!pipe(ends) && write(ends[1], rest, 4) == 4 && read(ends[0], rest + 1, 4) == 4);
  OK(hipDeviceSynchronize());
  EXPECT(write(ends[1], buffer, 4) == 4 && peek(rest + 1) == 3);
}

SCENARIO(sound_host_reads_other_device_bytes) {
  int* x = zeros();
  fill<<<1, 1>>>(x, 5);
  EXPECT(peek(x + 1) == 0);
}

SCENARIO(sound_own_handler_of_page_faults) {
  static int* page = static_cast<int*>(mmap(0, 4096, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  signal(SIGSEGV, [](int) { mprotect(page, 4096, PROT_READ); });
  fill<<<1, 64>>>(managed(64), 5);
  EXPECT(peek(page) == 0);
}

SCENARIO(sound_many_launches_in_little_memory) {
  int* x = zeros(64 * 4096);
  hipEvent_t event;
  OK(hipEventCreate(&event));
  long kilobytes[2];
  for (long& peak : kilobytes) {
    // Were each launch kept, its 64 pages would take 32 kB.
    for (int column = 0; column < 400; ++column) {
      fill<<<1, 64>>>(x + (&peak - kilobytes) * 400 + column, 1, 4096);
      OK(hipEventRecord(event));
    }
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    peak = usage.ru_maxrss;
  }
  EXPECT(kilobytes[1] - kilobytes[0] < 2000);
}

SCENARIO(crash) {
  fill<<<1, 64>>>(managed(64), 5);
  peek(nullptr);
}

SCENARIO(refusals) {
  int values[4] = {};
  for (const hipMemcpyKind kind : {hipMemcpyDefault, hipMemcpyHostToHost}) {
    EXPECT(hipMemcpyToSymbol(table, values, 4, 0, kind) == hipErrorInvalidMemcpyDirection);
    EXPECT(hipMemcpyFromSymbolAsync(values, table, 4, 0, kind) == hipErrorInvalidMemcpyDirection);
  }
  OK(hipMemcpyToSymbol(table, zeros(), 4, 0, hipMemcpyDeviceToDevice));
  hipEvent_t event;
  hipStream_t stream;
  for (const unsigned flags : {8u, 4u, hipEventReleaseToDevice | hipEventReleaseToSystem}) {
    EXPECT(hipEventCreateWithFlags(&event, flags) == hipErrorInvalidValue);
  }
  OK(hipEventCreateWithFlags(&event, hipEventBlockingSync | hipEventDisableSystemFence));
  EXPECT(hipEventRecordWithFlags(event, nullptr, 2) == hipErrorInvalidValue);
  EXPECT(hipStreamWaitEvent(nullptr, event, 2) == hipErrorInvalidValue);
  EXPECT(hipStreamCreateWithFlags(&stream, 2) == hipErrorInvalidValue);
}

__global__ void write_rows(char* start, int width, int pitch, char value) {
  for (int x = threadIdx.x; x < width; x += 64) start[blockIdx.x * pitch + x] = value;
}

__global__ void read_rows(const char* start, int width, int pitch, char* out) {
  for (int x = threadIdx.x; x < width; x += 64)
    out[blockIdx.x * width + x] = start[blockIdx.x * pitch + x];
}

// Does the steps of standard input, and prints each one's number on standard error before it.
SCENARIO(steps) {
  constexpr int kBytes = 5 * 4096;
  const hipStream_t streams[] = {nullptr, new_stream(hipStreamDefault), hipStreamPerThread,
                                 new_stream(), new_stream()};
  hipEvent_t events[3];
  for (hipEvent_t& event : events) OK(hipEventCreate(&event));
  char* memory = reinterpret_cast<char*>(zeros(kBytes / 4));
  std::string verb;
  int stream, event, start, width, pitch, rows;
  for (int step = 0; std::cin >> verb >> stream >> event >> start >> width >> pitch >> rows;
       ++step) {
    std::fprintf(stderr, "%d\n", step);
    const hipStream_t on = streams[stream];
    char *at = memory + start, *out = on_device<char>(kBytes);
    if (verb == "write") write_rows<<<rows, 64, 0, on>>>(at, width, pitch, step + 1);
    if (verb == "read") read_rows<<<rows, 64, 0, on>>>(at, width, pitch, out);
    if (verb == "fill") OK(hipMemset2DAsync(at, pitch, step + 1, width, rows, on));
    if (verb == "copy")
      OK(hipMemcpy2DAsync(out, width, at, pitch, width, rows, hipMemcpyDefault, on));
    if (verb == "record") OK(hipEventRecord(events[event], on));
    if (verb == "wait") OK(hipStreamWaitEvent(on, events[event]));
    if (verb == "event_sync") OK(hipEventSynchronize(events[event]));
    if (verb == "stream_sync") OK(hipStreamSynchronize(on));
  }
}

int main(int, char** words) { scenarios.at(words[1])(); }
