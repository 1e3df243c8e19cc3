#include "hip/images.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace emulator::hip {
namespace {

constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedMagic = "CCOB";
// Sizes beyond these come from a damaged header.
constexpr uint64_t kMaxImageBytes = uint64_t{4} << 30;
constexpr uint64_t kMaxBundleEntries = 256;
// The first form of a compressed bundle states only what it unpacks to, and may be a little larger.
constexpr uint64_t kCompressionOverhead = 4096;

// Memory that may end anywhere. The system reads it, which fails where a plain read would crash.
class UncertainMemory {
 public:
  explicit UncertainMemory(const void* start) : start_(reinterpret_cast<uint64_t>(start)) {}
  UncertainMemory(const UncertainMemory&) = delete;
  ~UncertainMemory() { close(scratch_); }

  // Fewer bytes if the memory ends.
  std::string read(uint64_t offset, uint64_t bytes) const {
    const auto* from = reinterpret_cast<const char*>(start_ + offset);
    if (offset > kMaxImageBytes || bytes > kMaxImageBytes) return "";
    return std::string(from, std::max<ssize_t>(pwrite(scratch_, from, bytes, 0), 0));
  }

  // Zeros where the memory has ended.
  template <typename Value>
  Value at(uint64_t offset) const {
    Value value{};
    read(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  uint64_t start_;
  int scratch_ = memfd_create("image", MFD_CLOEXEC);
};

uint64_t elf_bytes(const UncertainMemory& memory) {
  const auto header = memory.at<Elf64_Ehdr>(0);
  uint64_t end = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  for (int index = 0; index < header.e_shnum; ++index) {
    const auto section = memory.at<Elf64_Shdr>(header.e_shoff + index * sizeof(Elf64_Shdr));
    if (section.sh_type != SHT_NOBITS) end = std::max(end, section.sh_offset + section.sh_size);
  }
  return end;
}

uint64_t bundle_bytes(const UncertainMemory& memory) {
  struct Entry {
    uint64_t offset, bytes, name_bytes;
  };
  const uint64_t count = std::min(memory.at<uint64_t>(kBundleMagic.size()), kMaxBundleEntries);
  uint64_t position = kBundleMagic.size() + sizeof count, end = 0;
  for (uint64_t index = 0; index < count; ++index) {
    const auto entry = memory.at<Entry>(position);
    position += sizeof entry + entry.name_bytes;
    end = std::max(end, entry.offset + entry.bytes);
  }
  return std::max(end, position);
}

// The magic is followed by a version and a method, of two bytes each, and then by a size.
uint64_t compressed_bytes(const UncertainMemory& memory) {
  const auto version = memory.at<uint16_t>(4);
  if (version >= 3) return memory.at<uint64_t>(8);
  return memory.at<uint32_t>(8) + (version == 1 ? kCompressionOverhead : 0);
}

}  // namespace

std::string copy_image(const void* start) {
  const UncertainMemory memory(start);
  const std::string magic = memory.read(0, kBundleMagic.size());
  uint64_t bytes = 0;
  if (magic.starts_with(ELFMAG)) bytes = elf_bytes(memory);
  if (magic == kBundleMagic) bytes = bundle_bytes(memory);
  if (magic.starts_with(kCompressedMagic)) bytes = compressed_bytes(memory);
  const std::string image = memory.read(0, bytes);
  return image.empty() ? magic : image;
}

}  // namespace emulator::hip
