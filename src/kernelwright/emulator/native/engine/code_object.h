// The GPU code of one source file or module, loaded into memory.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace emulator {

class CodeObject;
class Listing;
struct Decoded;

struct Argument {
  // As the code object's metadata names it, such as by_value or hidden_block_count_x.
  std::string kind;
  uint32_t offset;
  uint32_t size;
};

struct Kernel {
  CodeObject* object = nullptr;
  std::string symbol;
  // Where its 64-byte descriptor is loaded.
  uint64_t descriptor = 0;
  uint32_t max_threads = 0;
  uint32_t shared_bytes = 0;
  uint32_t private_bytes = 0;
  uint32_t vector_registers = 0;
  uint32_t scalar_registers = 0;
  bool has_dynamic_stack = false;
  // Whether it was compiled only for grids that are a whole number of blocks.
  bool has_whole_blocks = false;
  // Whether rocThrust or rocPRIM wrote the whole kernel, as for thrust::sort.
  bool is_from_library = false;
  std::vector<Argument> arguments;
  mutable std::once_flag first_run;

  // Demangled, without its parameters.
  std::string name() const;
};

class CodeObject {
 public:
  // If the decoder gave no code, or that cannot be loaded, it records the fault and returns null.
  static std::unique_ptr<CodeObject> load(const Decoded& decoded);
  ~CodeObject();

  const Kernel* kernel(const std::string& symbol) const;
  // The memory of a __device__ or __constant__ variable.
  std::optional<std::span<uint8_t>> variable(const std::string& symbol) const;
  // By their symbols.
  const std::map<std::string, Kernel>& kernels() const { return kernels_; }
  const std::map<std::string, std::span<uint8_t>>& variables() const { return symbols_; }

  uint64_t base() const { return reinterpret_cast<uint64_t>(image_); }
  Listing& listing() const { return *listing_; }
  // The code object's own file in the cache, and the library that it came from. A module
  // has none, so that file stands for it.
  const std::string& file() const { return file_; }
  const std::string& library() const { return is_module() ? file_ : library_; }
  bool is_module() const { return library_.empty(); }

 private:
  CodeObject() = default;
  void load_image();
  void read_kernels(const std::string& path);

  std::string file_;
  std::string library_;
  uint8_t* image_ = nullptr;
  std::map<std::string, std::span<uint8_t>> symbols_;
  std::map<std::string, Kernel> kernels_;
  std::unique_ptr<Listing> listing_;
};

}  // namespace emulator
