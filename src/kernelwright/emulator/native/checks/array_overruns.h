// Finds an index that leaves its array and lands in another variable. The machine code does not
// say which array an access is for, so this takes it from the instruction's note.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "engine/source_notes.h"
#include "engine/stop.h"
#include "isa/common/events.h"

namespace emulator {

// Nothing records where the compiler put a __shared__ array. But no two overlap, so neither do the
// ranges that their stores cover.
class SharedOverruns {
 public:
  void on(Block&, const event::BlockStart&) {
    writers_.clear();
    if (!readers_.empty()) readers_.clear();
  }
  void on(Wave& wave, const event::Load& load) {
    if (is_noted(wave, load.access)) read(wave, load);
  }
  void on(Wave& wave, const event::Store& store) {
    if (is_noted(wave, store.access)) write(wave, store.access);
  }
  void on(Wave& wave, const event::Atomic& atomic) {
    if (is_noted(wave, atomic.access)) write(wave, atomic.access);
  }

 private:
  struct Range {
    uint32_t start = UINT32_MAX;
    uint32_t end = 0;

    static Range of(const Access& access, Mask lanes);
    bool holds(Range other) const { return start <= other.start && other.end <= end; }
    bool overlaps(Range other) const { return start < other.end && other.start < end; }
    void add(Range other) { *this = {std::min(start, other.start), std::max(end, other.end)}; }
    std::string text() const;
  };

  struct Writer {
    const SourceNote* note;
    std::vector<uint64_t> stack;
    uint32_t bytes;
    Range range = {};

    // The compiler may merge stores to fixed places of two neighbouring arrays into one.
    bool has_moved() const { return range.end - range.start > bytes; }
  };

  static bool is_noted(const Wave& wave, const Access& access) {
    return access.shared_lanes && wave.current->note &&
           wave.current->note->kind == SourceNote::shared_array;
  }
  void write(Wave& wave, const Access& access);
  void read(Wave& wave, const event::Load& load);
  static Stop stop_for_overlap(const Wave& wave, const Access& access, const Writer& own,
                               const Writer& other);
  static Mask lanes_within(const Access& access, Range range, int word);

  // One for each instruction, since a template's array has a place for each instance.
  std::vector<Writer> writers_;
  // What each load has read outside other arrays.
  std::unordered_map<const SourceNote*, Range> readers_;
};

// A __device__ or __constant__ array has a symbol, which gives its place and size.
class GlobalOverruns {
 public:
  void on(Block&, const event::BlockStart&) {
    if (!confirmed_.empty()) confirmed_.clear();
  }
  void on(Wave& wave, const event::Load& load) { on(wave, load.access, "a read"); }
  void on(Wave& wave, const event::Store& store) { on(wave, store.access, "a write"); }
  void on(Wave& wave, const event::Atomic& atomic) { on(wave, atomic.access, "an atomic update"); }
  void on(Wave& wave, const event::ScalarLoad& load) {
    if (is_noted(wave)) check(wave, load);
  }

 private:
  static bool is_noted(const Wave& wave) {
    return wave.current->note && wave.current->note->kind == SourceNote::global_array;
  }
  void on(Wave& wave, Access& access, const char* noun) {
    if (is_noted(wave)) [[unlikely]]
      check(wave, access, noun);
  }
  void check(Wave& wave, Access& access, const char* noun);
  void check(Wave& wave, const event::ScalarLoad& load);
  bool is_trusted(const Wave& wave, bool is_inside);

  // The loads with an uncertain note that have been seen within their array.
  std::unordered_set<const SourceNote*> confirmed_;
};

}  // namespace emulator
