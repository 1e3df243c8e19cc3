// Instructions that move values between lanes, or between one lane and a scalar register.

#include "engine/hang_check.h"
#include "engine/stop.h"
#include "isa/cdna/families.h"
#include "isa/common/numbers.h"
#include "isa/common/operand.h"

namespace emulator {
namespace {

// Taint goes wherever values go, so `move` is given each set of registers in turn.
template <typename Move>
void move_with_taint(Wave& wave, Move move) {
  if (wave.taint) move(*wave.taint);
  move(wave);
}

// Taint is not followed through the number of a lane, so no proof of a hang may rest on that.
void note_lane_choice(Wave& wave, const Operand& lane) {
  if (!hang_check_of(wave)) return;
  if (lane.is_vector()) require_sound(wave, lane.index, 1, wave.exec(), "a lane's number");
  if (lane.is_scalar()) require_sound_scalars(wave, lane.index, 1, "a lane's number");
}

int chosen_lane(Wave& wave, const Operand& lane) {
  note_lane_choice(wave, lane);
  return lane.uniform(wave) % kLanes;
}

void read_lane(Wave& wave, const Operand& out, const Operand& in, int lane) {
  wave.scalars[out.index] = wave.vector(in.index)[lane];
  if (!wave.taint) return;
  const Origin origin = wave.taint->vector(in.index)[lane];
  wave.taint->scalar_bits[out.index] = origin ? ~0u : 0;
  wave.taint->scalar_origins[out.index] = origin;
}

Owned decode_read_first(Line& line) {
  const Operand out = take_scalar(line), in = take_vector(line);
  return instruction(
      [=](Wave& wave) { read_lane(wave, out, in, first_lane(wave.exec()) % kLanes); });
}

Owned decode_read(Line& line) {
  const Operand out = take_scalar(line), in = take_vector(line);
  const Operand lane = parse_operand(line.take_operand(), Type::b32);
  return instruction([=](Wave& wave) { read_lane(wave, out, in, chosen_lane(wave, lane)); });
}

// The compiler spills masks this way. One that is only partly tainted comes back sound.
Owned decode_write(Line& line) {
  const Operand out = take_vector(line), in = parse_operand(line.take_operand(), Type::b32);
  const Operand position = parse_operand(line.take_operand(), Type::b32);
  return instruction([=](Wave& wave) {
    const int lane = chosen_lane(wave, position);
    wave.vector(out.index)[lane] = in.uniform(wave);
    if (!wave.taint) return;
    const bool is_tainted = in.is_scalar() && wave.taint->scalar_bits[in.index] == ~0u;
    wave.taint->vector(out.index)[lane] = is_tainted ? wave.taint->scalar_origins[in.index] : 0;
  });
}

// Each active lane reads the lane that `sources` names. An inactive one reads as zero.
void gather(Wave& wave, const Operand& out, const Operand& in, const u32* sources) {
  const Mask exec = wave.exec();
  move_with_taint(wave, [&](auto& registers) {
    Lanes active{}, result;
    copy_lanes(exec, registers.vector(in.index), active);
    EACH_LANE(lane) result[lane] = active[sources[lane]];
    copy_lanes(exec, result, registers.vector(out.index));
  });
}

// Each active lane writes to the lane that `targets` names. The highest writer wins.
void scatter(Wave& wave, const Operand& out, const Operand& in, const u32* targets) {
  const Mask exec = wave.exec();
  move_with_taint(wave, [&](auto& registers) {
    Lanes result{};
    for (const int lane : lanes_of(exec)) result[targets[lane]] = registers.vector(in.index)[lane];
    copy_lanes(exec, result, registers.vector(out.index));
  });
}

template <auto move>
Owned decode_permute(Line& line) {
  const Operand out = take_vector(line), address = take_vector(line), in = take_vector(line);
  return instruction([=, offset = u32(line.take_number("offset"))](Wave& wave) {
    note_lane_choice(wave, address);
    Lanes others;
    const u32* addresses = wave.vector(address.index);
    EACH_LANE(lane) others[lane] = (addresses[lane] + offset) / 4 % kLanes;
    move(wave, out, in, others);
  });
}

// The pattern is the low half of the word. Either it picks a lane for each of four, or it has
// three masks for the lane's number within 32: one to and, one to or, and one to xor.
Owned decode_swizzle(Line& line) {
  const Operand out = take_vector(line), in = take_vector(line);
  line.take_modifier("offset");
  const u16 pattern = line.first_word;
  constexpr u16 kQuads = 0x8000, kRotations = 0xc000;
  if (pattern >= kRotations) throw NotUnderstood{};
  std::array<u32, kLanes> sources;
  for (int lane = 0; lane < kLanes; ++lane) {
    const u32 masked = (((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31;
    sources[lane] =
        pattern & kQuads ? (lane & -4) + (pattern >> 2 * (lane % 4) & 3) : (lane & 32) + masked;
  }
  return instruction([=](Wave& wave) { gather(wave, out, in, sources.data()); });
}

// Lanes of the second register trade places with those `distance` further on in the first.
template <int distance>
Owned decode_swap(Line& line) {
  const Operand first = take_vector(line), second = take_vector(line);
  return instruction([=](Wave& wave) {
    if (distance && wave.exec() != kAllLanes) refuse(wave, "a swap of rows with inactive lanes");
    move_with_taint(wave, [&](auto& registers) {
      for (const int lane : lanes_of(wave.exec())) {
        if (lane & distance) continue;
        std::swap(registers.vector(first.index)[lane + distance],
                  registers.vector(second.index)[lane]);
      }
    });
  });
}

constexpr Form kLaneForms[] = {
    {"v_readfirstlane_b32", decode_read_first},
    {"v_readlane_b32", decode_read},
    {"v_writelane_b32", decode_write},
    {"ds_bpermute_b32", decode_permute<gather>},
    {"ds_permute_b32", decode_permute<scatter>},
    {"ds_swizzle_b32", decode_swizzle},
    {"v_swap_b32", decode_swap<0>},
    {"v_permlane16_swap_b32", decode_swap<16>},
    {"v_permlane32_swap_b32", decode_swap<32>},
};

}  // namespace

Owned decode_cross_lane(Line& line) { return decode_form(kLaneForms, line); }

}  // namespace emulator
