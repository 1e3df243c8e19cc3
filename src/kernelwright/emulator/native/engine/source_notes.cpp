#include "engine/source_notes.h"

#include <sstream>

namespace emulator {

SourceNotes parse_source_notes(const std::string& lines) {
  std::istringstream words(lines);
  SourceNotes notes;
  for (uint32_t address, kind; words >> address >> kind;) {
    SourceNote& note = notes[address];
    note.kind = static_cast<SourceNote::Kind>(kind);
    words >> note.is_certain >> note.array >> note.bytes >> note.name;
  }
  return notes;
}

}  // namespace emulator
