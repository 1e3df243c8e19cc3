#include "engine/code_object.h"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "engine/decoder.h"
#include "engine/listing.h"
#include "engine/memory.h"
#include "engine/records.h"

namespace emulator {
namespace {

enum Relocation { kAbsolute64 = 3, kRelative64 = 13 };

template <typename Entry>
std::span<const Entry> entries(std::string_view file, uint64_t offset, uint64_t bytes) {
  if (offset > file.size() || bytes > file.size() - offset) {
    throw std::runtime_error("its file in the cache is cut short");
  }
  return {reinterpret_cast<const Entry*>(file.data() + offset), bytes / sizeof(Entry)};
}

template <typename Entry>
std::span<const Entry> entries(std::string_view file, const Elf64_Shdr& section) {
  return entries<Entry>(file, section.sh_offset, section.sh_size);
}

uint8_t* load_segments(std::string_view file, std::span<const Elf64_Phdr> segments) {
  uint64_t bytes = 0;
  for (const auto& segment : segments) bytes = std::max(bytes, segment.p_vaddr + segment.p_memsz);
  auto* image = static_cast<uint8_t*>(allocate(bytes, Space::code));
  if (!image) throw std::runtime_error("there is no memory for it");
  std::memset(image, 0, bytes);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    std::ranges::copy(entries<uint8_t>(file, segment.p_offset, segment.p_filesz),
                      image + segment.p_vaddr);
  }
  return image;
}

void relocate(uint8_t* image, const Elf64_Rela& relocation, std::span<const Elf64_Sym> symbols) {
  const uint32_t type = ELF64_R_TYPE(relocation.r_info);
  const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
  if (type != kRelative64 && (type != kAbsolute64 || symbol.st_shndx == SHN_UNDEF)) {
    throw std::runtime_error("it has a relocation of type " + std::to_string(type));
  }
  const uint8_t* address = image + symbol.st_value + relocation.r_addend;
  std::memcpy(image + relocation.r_offset, &address, sizeof address);
}

// Drops a parameter list, which may itself hold parentheses.
std::string without_parameters(std::string name) {
  for (int depth = 0; name.ends_with(')') || (depth > 0 && !name.empty()); name.pop_back()) {
    depth += (name.back() == ')') - (name.back() == '(');
  }
  return name;
}

}  // namespace

std::string Kernel::name() const {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!text || !symbol.starts_with("_Z")) return symbol;
  const std::string name = without_parameters(text.get());
  return name.starts_with("void ") ? name.substr(5) : name;
}

std::unique_ptr<CodeObject> CodeObject::load(const Decoded& decoded) {
  if (decoded.kind != "folder") {
    record_fault({decoded.kind, decoded.text});
    return nullptr;
  }
  try {
    std::unique_ptr<CodeObject> object(new CodeObject);
    object->file_ = decoded.text + "/code.elf";
    object->library_ = decoded.library;
    object->listing_ =
        std::make_unique<Listing>(decoded.text + "/listing.txt", parse_source_notes(decoded.notes));
    object->load_image();
    object->read_kernels(decoded.text + "/kernels.txt");
    return object;
  } catch (const std::exception& error) {
    record_fault({kEmulatorFailed, std::string("the GPU code cannot be loaded: ") + error.what()});
    return nullptr;
  }
}

CodeObject::~CodeObject() { release(image_); }

void CodeObject::load_image() {
  const MappedFile mapped(file_);
  const std::string_view file = mapped.bytes();
  const Elf64_Ehdr& header = entries<Elf64_Ehdr>(file, 0, sizeof header)[0];
  image_ = load_segments(
      file, entries<Elf64_Phdr>(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
  const auto sections =
      entries<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    const Elf64_Shdr& linked = sections[section.sh_link];
    if (section.sh_type == SHT_RELA && section.sh_flags & SHF_ALLOC) {
      for (const auto& relocation : entries<Elf64_Rela>(file, section)) {
        relocate(image_, relocation, entries<Elf64_Sym>(file, linked));
      }
    }
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
    for (const auto& symbol : entries<Elf64_Sym>(file, section)) {
      const int type = ELF64_ST_TYPE(symbol.st_info);
      const char* name = &entries<char>(file, linked)[symbol.st_name];
      if (type == STT_FUNC) listing_->add_function(symbol.st_value, symbol.st_size);
      if (type == STT_OBJECT) symbols_[name] = {image_ + symbol.st_value, symbol.st_size};
    }
  }
}

void CodeObject::read_kernels(const std::string& path) {
  std::ifstream lines(path);
  for (std::string symbol; lines >> symbol;) {
    Kernel& kernel = kernels_[symbol];
    kernel.object = this;
    kernel.symbol = symbol;
    kernel.is_from_library = symbol.starts_with("_ZN6thrust") || symbol.starts_with("_ZN7rocprim");
    kernel.descriptor = reinterpret_cast<uint64_t>(symbols_.at(symbol + ".kd").data());
    size_t count = 0;
    lines >> kernel.max_threads >> kernel.shared_bytes >> kernel.private_bytes >>
        kernel.vector_registers >> kernel.scalar_registers >> kernel.has_dynamic_stack >>
        kernel.has_whole_blocks >> count;
    kernel.arguments.resize(count);
    for (auto& [kind, offset, size] : kernel.arguments) lines >> kind >> offset >> size;
    if (!lines) throw std::runtime_error(path + " is damaged");
  }
  if (!lines.eof()) throw std::runtime_error(path + " cannot be read");
}

const Kernel* CodeObject::kernel(const std::string& symbol) const {
  const auto found = kernels_.find(symbol);
  return found == kernels_.end() ? nullptr : &found->second;
}

std::optional<std::span<uint8_t>> CodeObject::variable(const std::string& symbol) const {
  const auto found = symbols_.find(symbol);
  return found == symbols_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace emulator
