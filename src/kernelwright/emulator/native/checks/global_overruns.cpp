#include "checks/array_overruns.h"
#include "engine/block.h"

namespace emulator {
namespace {

int64_t offset_in_array(const Wave& wave, uint64_t address) {
  return address - wave.block->code().base() - wave.current->note->array;
}

// One byte is enough, as the compiler widens loads, and atomics work on whole words.
bool touches_array(const Wave& wave, uint64_t address, uint32_t bytes) {
  const int64_t offset = offset_in_array(wave, address);
  return offset + bytes > 0 && offset < int64_t(wave.current->note->bytes);
}

bool is_in_code_object(const Wave& wave, uint64_t address) {
  return wave.block->allocations().find(address).start == wave.block->code().base();
}

void fail_outside_array(const Wave& wave, int lane, const char* noun, uint64_t address) {
  const SourceNote& note = *wave.current->note;
  fail(*wave.block, stop_at(wave, lane, Outcome::bad_address, kOutOfBounds,
                            noun + (" at byte " + std::to_string(offset_in_array(wave, address))) +
                                " is outside the " + std::to_string(note.bytes) + " bytes of `" +
                                note.name + "`"));
}

}  // namespace

bool GlobalOverruns::is_trusted(const Wave& wave, bool is_inside) {
  const SourceNote* note = wave.current->note;
  if (!note->is_certain && is_inside) confirmed_.insert(note);
  return note->is_certain || confirmed_.contains(note);
}

void GlobalOverruns::check(Wave& wave, Access& access, const char* noun) {
  Mask inside = 0, strays = 0;
  for (const int lane : lanes_of(access.global_lanes())) {
    if (touches_array(wave, access.address(lane), access.bytes)) {
      inside |= Mask{1} << lane;
    } else if (is_in_code_object(wave, access.address(lane))) {
      strays |= Mask{1} << lane;
    }
  }
  if (!is_trusted(wave, inside) || !strays) return;
  fail_outside_array(wave, first_lane(strays), noun, access.address(first_lane(strays)));
  access.divert(strays);
}

void GlobalOverruns::check(Wave& wave, const event::ScalarLoad& load) {
  const bool is_inside = touches_array(wave, load.address, 4 * load.out.count);
  if (!is_trusted(wave, is_inside) || is_inside || !is_in_code_object(wave, load.address)) return;
  fail_outside_array(wave, first_lane(wave.exec()), "a read", load.address);
  load.address = fresh_spare_bytes();
}

}  // namespace emulator
