// A code object's disassembly. Each function is turned into instructions when it is first called.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/mapped_file.h"
#include "engine/source_notes.h"
#include "isa/common/instruction.h"

namespace emulator {

// Its addresses are those of the code object's file.
class Listing {
 public:
  Listing(const std::string& path, SourceNotes notes) : file_(path), notes_(std::move(notes)) {}

  void add_function(uint64_t start, uint64_t bytes) { functions_[start].end = start + bytes; }
  // Null if no function has an instruction there.
  const Instruction* instruction_at(uint64_t address);

 private:
  struct Function {
    uint64_t end = 0;
    std::vector<std::unique_ptr<Instruction>> instructions;

    const Instruction* at(uint64_t address) const;
  };

  size_t first_line_from(uint64_t address) const;
  void read(uint64_t start, Function& function) const;

  MappedFile file_;
  const SourceNotes notes_;
  std::mutex mutex_;
  std::map<uint64_t, Function> functions_;
};

}  // namespace emulator
