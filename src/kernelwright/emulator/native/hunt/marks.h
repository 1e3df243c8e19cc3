// A clue is something that a kernel did which may explain a wrong number. While launches run again,
// each value is marked with the clues that it depends on.
#pragma once

#include <map>
#include <unordered_map>

#include "engine/code_object.h"
#include "engine/wave.h"
#include "hunt/operations.h"

namespace emulator::hunt {

struct Clue {
  // emulator/hunt/model.py says what each kind means.
  std::string_view kind;
  // Null for a clue of an operation.
  const Kernel* kernel;
  std::vector<uint64_t> stack;
  // Such as the instruction's name, from the first time that it happened.
  std::string detail;
  // Whether a value with its mark was stored in shared or global memory.
  bool is_stored = false;
};

// A clue at the wave's current instruction.
Clue clue_at(const Wave& wave, std::string_view kind, std::string_view detail = "");

// Thrown when following values has taken all that it may.
struct TooLong {};

struct Marks {
  // The number of a set of clues. Zero is the empty set.
  uint16_t set = 0;
  // Where the value came from, if it is a NaN. Of two origins the greater counts: see `Clues::nan`.
  uint16_t nan = 0;

  bool operator==(const Marks&) const = default;
  Marks without_nan() const { return {set, 0}; }
  bool has_made_nan() const { return nan >= kMade; }

  static constexpr uint16_t kMade = 0x8000;
};

using LaneMarks = std::array<Marks, kLanes>;

class Clues {
 public:
  // The marks for this clue alone. Clues of one kind at one place count as one.
  Marks add(Clue clue);
  // The marks for a NaN that the current instruction makes, or else for any value that it loads.
  // One that is made is greater than one that is loaded, and an earlier one than a later one.
  Marks nan(const Wave& wave, bool is_made, std::string_view instruction = "");

  Marks join(Marks a, Marks b) {
    const bool is_plain = a.set == b.set || !a.set || !b.set;
    return {is_plain ? uint16_t(a.set | b.set) : join_sets(a.set, b.set), std::max(a.nan, b.nan)};
  }
  // Places in `all`.
  std::vector<uint16_t> numbers_in(Marks marks) const;
  // Null if the marks have no clue of this kind.
  const Clue* find(Marks marks, std::string_view kind) const;

  std::vector<Clue> all;

 private:
  uint16_t number_of(Clue clue);
  uint16_t number_of(const std::vector<uint16_t>& set);
  uint16_t join_sets(uint16_t a, uint16_t b);

  std::map<std::tuple<std::string_view, const Kernel*, std::vector<uint64_t>>, uint16_t> numbers_;
  std::vector<std::vector<uint16_t>> sets_{{}};
  std::map<std::vector<uint16_t>, uint16_t> set_numbers_;
  std::unordered_map<uint32_t, uint16_t> joined_;
};

// The marks of each byte of memory, of any kind, by its address in this process.
class MemoryMarks {
 public:
  explicit MemoryMarks(Clues& clues) : clues_(clues) {}

  Marks read(uint64_t address, uint64_t bytes);
  void write(uint64_t address, uint64_t bytes, Marks marks);
  // Each element of a copy keeps its marks. Any other result gets those of all that was read.
  void apply(const Operation& operation);

 private:
  static constexpr uint64_t kBytes = 4096;

  // Calls `visit(first, count)` with the marks of each page in turn. A page that has none is
  // skipped, unless it `is_needed`.
  template <typename Visit>
  void for_each_page(uint64_t address, uint64_t bytes, bool is_needed, Visit visit);

  Clues& clues_;
  std::unordered_map<uint64_t, std::array<Marks, kBytes>> pages_;
};

}  // namespace emulator::hunt
