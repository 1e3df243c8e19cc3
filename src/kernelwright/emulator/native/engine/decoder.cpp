#include "engine/decoder.h"

#include <link.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "engine/child_program.h"
#include "engine/records.h"
#include "engine/settings.h"

namespace emulator {
namespace {

struct Search {
  const char* start;
  // From `start` to the end of its segment. Only the decoder can tell where the bundle ends.
  size_t bytes = 0;
  std::string library = {};
};

int find_segment(dl_phdr_info* library, size_t, void* data) {
  Search& search = *static_cast<Search*>(data);
  for (int index = 0; index < library->dlpi_phnum; ++index) {
    const auto& segment = library->dlpi_phdr[index];
    const auto offset =
        reinterpret_cast<uint64_t>(search.start) - library->dlpi_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_filesz) {
      search.bytes = segment.p_filesz - offset;
      search.library = *library->dlpi_name ? library->dlpi_name : program_invocation_name;
      return 1;
    }
  }
  return 0;
}

Decoded ask_decoder(std::string_view image, const std::string& library) {
  // Never destroyed: kernels are still launched while the process exits.
  static ChildServer& decoder = *new ChildServer(settings().decoder);
  // The decoder stays in the folder in which it started.
  char whole[PATH_MAX];
  const std::string answer =
      decoder.ask({realpath(library.c_str(), whole) ? whole : library, image});
  const size_t space = answer.find(' ');
  if (space == answer.npos) return {library, kEmulatorFailed, "the decoder did not run"};
  const size_t end = std::min(answer.find('\0'), answer.size());
  return {library, answer.substr(0, space), answer.substr(space + 1, end - space - 1),
          answer.substr(std::min(end + 1, answer.size()))};
}

}  // namespace

Decoded decode_bundle(const void* bundle) {
  Search search{static_cast<const char*>(bundle)};
  if (!dl_iterate_phdr(find_segment, &search)) {
    return {"", kNotEmulated, "GPU code that is not part of a library is not emulated"};
  }
  return ask_decoder({search.start, search.bytes}, search.library);
}

Decoded decode_module(std::string_view image) { return ask_decoder(image, ""); }

}  // namespace emulator
