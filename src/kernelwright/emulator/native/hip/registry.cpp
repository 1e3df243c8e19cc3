#include "hip/registry.h"

#include <cstdlib>
#include <cstring>
#include <mutex>

#include "engine/decoder.h"
#include "engine/memory.h"
#include "engine/records.h"
#include "hip/modules.h"

namespace emulator::hip {
namespace {

// What clang passes for each source file.
struct BundleWrapper {
  uint32_t magic;
  uint32_t version;
  const void* bundle;
};
constexpr uint32_t kWrapperMagic = 0x48495046;  // "HIPF"

class Module {
 public:
  explicit Module(const BundleWrapper& wrapper) : wrapper_(wrapper) {}

  void add_managed(const std::string& symbol, void* memory) { managed_[symbol] = memory; }

  // Null, with the cause recorded, if it cannot be loaded.
  const CodeObject* code() {
    if (!has_tried_) load();
    has_tried_ = true;
    return code_.get();
  }

 private:
  void load() {
    if (wrapper_.magic != kWrapperMagic || wrapper_.version != 1) {
      return record_fault({kNotEmulated, "the GPU code is not in one of clang's offload bundles"});
    }
    code_ = CodeObject::load(decode_bundle(wrapper_.bundle));
    if (!code_) return;
    // The GPU code reaches a __managed__ variable through a pointer of that name.
    for (const auto& [symbol, memory] : managed_) {
      if (const auto slot = code_->variable(symbol))
        std::memcpy(slot->data(), &memory, sizeof memory);
    }
  }

  BundleWrapper wrapper_;
  std::map<std::string, void*> managed_;
  std::unique_ptr<CodeObject> code_;
  bool has_tried_ = false;
};

struct Symbol {
  Module* module;
  std::string name;
  // Only for a __managed__ variable, which lives outside the code.
  std::span<uint8_t> managed = {};
};

struct Registry {
  std::mutex mutex;
  std::map<const void*, Symbol> symbols;

  // A template's kernel is registered by each file that uses it. As in HIP, the first one stays.
  void add(const void* on_host, const Symbol& symbol) {
    std::lock_guard lock(mutex);
    symbols.try_emplace(on_host, symbol);
  }
};

// Never destroyed: modules are unregistered while the process exits.
Registry& registry() {
  static Registry& only = *new Registry;
  return only;
}

}  // namespace

hipError_t find_kernel(const void* host_function, const Kernel*& kernel) {
  std::lock_guard lock(registry().mutex);
  const auto found = registry().symbols.find(host_function);
  if (found == registry().symbols.end()) {
    kernel = kernel_of(host_function);
    return kernel ? hipSuccess : hipErrorInvalidDeviceFunction;
  }
  const Symbol& symbol = found->second;
  const CodeObject* code = symbol.module->code();
  if (!code) return hipErrorNoBinaryForGpu;
  kernel = code->kernel(symbol.name);
  if (kernel) return hipSuccess;
  record_fault({kLaunchFailed, "the target's code has no kernel " + symbol.name});
  return hipErrorInvalidDeviceFunction;
}

hipError_t find_variable(const void* host_variable, std::span<uint8_t>& memory) {
  std::lock_guard lock(registry().mutex);
  const auto found = registry().symbols.find(host_variable);
  if (found == registry().symbols.end()) return hipErrorInvalidSymbol;
  const Symbol& symbol = found->second;
  memory = symbol.managed;
  if (memory.data()) return hipSuccess;
  const CodeObject* code = symbol.module->code();
  if (!code) return hipErrorNoBinaryForGpu;
  const auto variable = code->variable(symbol.name);
  if (!variable) return hipErrorInvalidSymbol;
  memory = *variable;
  return hipSuccess;
}

}  // namespace emulator::hip

using namespace emulator;
using namespace emulator::hip;

// Clang calls these when a library is loaded. No header declares them.
extern "C" {

void* __hipRegisterFatBinary(const void* wrapper) {
  return new Module(*static_cast<const BundleWrapper*>(wrapper));
}

// The module itself stays, since another thread may be running its code as the process exits.
void __hipUnregisterFatBinary(void* module) {
  std::lock_guard lock(registry().mutex);
  std::erase_if(registry().symbols, [&](const auto& each) { return each.second.module == module; });
}

void __hipRegisterFunction(void* module, const void* on_host, char*, const char* name) {
  registry().add(on_host, {static_cast<Module*>(module), name});
}

void __hipRegisterVar(void* module, const void* on_host, const char* name) {
  registry().add(on_host, {static_cast<Module*>(module), name});
}

void __hipRegisterManagedVar(void* module, void** pointer, const void* initial, const char* name,
                             size_t bytes) {
  auto* memory = static_cast<uint8_t*>(allocate(bytes, Space::managed));
  if (!memory) std::_Exit(EXIT_FAILURE);
  *pointer = std::memcpy(memory, initial, bytes);
  static_cast<Module*>(module)->add_managed(name, memory);
  registry().add(memory, {static_cast<Module*>(module), name, {memory, bytes}});
}

// To declare one is harmless. The calls that would bind memory to it are refused.
void __hipRegisterTexture() {}
void __hipRegisterSurface() {}

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  std::span<uint8_t> memory;
  const hipError_t error = find_variable(symbol, memory);
  return error ? finish(error) : answer(address, memory.data());
}

hipError_t hipGetSymbolSize(size_t* bytes, const void* symbol) {
  std::span<uint8_t> memory;
  const hipError_t error = find_variable(symbol, memory);
  return error ? finish(error) : answer(bytes, memory.size());
}

// It returns a structure, which a generated stub cannot.
hipChannelFormatDesc hipCreateChannelDesc(int x, int y, int z, int w, hipChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

}  // extern "C"
