#include "hip/imports.h"

#include <link.h>

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace emulator::hip {
namespace {

std::vector<std::string_view> imports_of(const dl_phdr_info& library) {
  std::map<int64_t, uint64_t> tags;
  for (const auto& segment : std::span(library.dlpi_phdr, library.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    auto* entry = reinterpret_cast<const Elf64_Dyn*>(library.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) tags[entry->d_tag] = entry->d_un.d_val;
  }
  // The loader has added the library's address to these, unless their segment is read-only.
  const auto table = [&](int tag) {
    return tags[tag] + (tags[tag] < library.dlpi_addr ? library.dlpi_addr : 0);
  };
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(table(DT_SYMTAB));
  const auto* strings = reinterpret_cast<const char*>(table(DT_STRTAB));
  std::vector<std::string_view> names;
  for (const auto& [start, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const auto* first = reinterpret_cast<const Elf64_Rela*>(table(start));
    for (const Elf64_Rela& relocation : std::span(first, tags[bytes] / sizeof *first)) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_name && symbol.st_shndx == SHN_UNDEF) names.push_back(strings + symbol.st_name);
    }
  }
  return names;
}

bool is_from_hip(std::string_view name) {
  return name.starts_with("hip") || name.starts_with("__hip");
}

bool gives_stream(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  if (is_from_hip(name)) return has("StreamCreate") || name.ends_with("_spt");
  return has("getStreamFromPool") || name == "torch_get_cuda_stream_from_pool";
}

// Torch's libraries and the emulator's can always create streams, so they say nothing about the
// program. Torch's import nothing from HIP, since they are its CPU or CUDA builds.
int gives_program_streams(dl_phdr_info* library, size_t, void*) {
  if (std::string_view(library->dlpi_name).ends_with("libkernelwright_torch_device.so")) return 0;
  const std::vector<std::string_view> names = imports_of(*library);
  return std::ranges::any_of(names, is_from_hip) && std::ranges::any_of(names, gives_stream);
}

}  // namespace

bool imports_streams() { return dl_iterate_phdr(gives_program_streams, nullptr); }

}  // namespace emulator::hip
