// A test program is a set of scenarios, of which its first argument names one.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

inline std::map<std::string, void (*)()> scenarios;

#define SCENARIO(name)                                \
  static void name();                                 \
  static auto name##_entry = scenarios[#name] = name; \
  static void name()

#define EXPECT(...)                                               \
  if (!(__VA_ARGS__)) {                                           \
    std::printf("%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
    std::exit(1);                                                 \
  }
#define OK(...) EXPECT((__VA_ARGS__) == hipSuccess)

template <typename T = int>
T* on_device(size_t count) {
  T* memory;
  OK(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}

template <typename T = int>
T* zeroed(size_t count) {
  T* memory = on_device<T>(count);
  OK(hipMemset(memory, 0, count * sizeof(T)));
  return memory;
}

template <typename T>
std::vector<T> on_host(const T* memory, size_t count) {
  std::vector<T> copy(count);
  OK(hipMemcpy(copy.data(), memory, count * sizeof(T), hipMemcpyDeviceToHost));
  return copy;
}

using Ints = std::vector<int>;
