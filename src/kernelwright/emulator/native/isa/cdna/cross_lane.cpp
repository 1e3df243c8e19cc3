// Instructions that move values between lanes, or between one lane and a scalar register.

#include "isa/cdna/decode.h"
#include "isa/common/numbers.h"

namespace emulator {
namespace {

void use_as_lane_number(Wave& wave, const Operand& lane) {
  notify(wave, event::OperandUse{{}, lane, event::OperandUse::lane_number});
}

int chosen_lane(Wave& wave, const Operand& lane) {
  use_as_lane_number(wave, lane);
  return lane.uniform(wave) % kLanes;
}

void read_lane(Wave& wave, const Operand& out, const Operand& in, int lane) {
  notify(wave, event::LaneRead{out, in.index, lane});
  wave.scalars[out.index] = wave.vector(in.index)[lane];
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

Owned decode_write(Line& line) {
  const Operand out = take_vector(line), in = parse_operand(line.take_operand(), Type::b32);
  const Operand position = parse_operand(line.take_operand(), Type::b32);
  return instruction([=](Wave& wave) {
    const int lane = chosen_lane(wave, position);
    notify(wave, event::LaneWrite{out.index, in, lane});
    wave.vector(out.index)[lane] = in.uniform(wave);
  });
}

void gather(Wave& wave, const Operand& out, const Operand& in, const u32* sources) {
  notify(wave, event::LaneGather{out.index, in.index, sources});
  gather_lanes(wave.exec(), sources, wave.vector(in.index), wave.vector(out.index));
}

// Each active lane writes to the lane that `targets` names. The highest writer wins.
void scatter(Wave& wave, const Operand& out, const Operand& in, const u32* targets) {
  Lanes sources;
  broadcast(kNoLane, sources);
  for (const int lane : lanes_of(wave.exec())) sources[targets[lane]] = lane;
  gather(wave, out, in, sources);
}

template <auto move>
Owned decode_permute(Line& line) {
  const Operand out = take_vector(line), address = take_vector(line), in = take_vector(line);
  return instruction([=, offset = u32(line.take_number("offset"))](Wave& wave) {
    use_as_lane_number(wave, address);
    Lanes others;
    const u32* addresses = wave.vector(address.index);
    EACH_LANE(lane) others[lane] = (addresses[lane] + offset) / 4 % kLanes;
    move(wave, out, in, others);
  });
}

// The lane that this one reads, among their 32.
u32 swizzled(u32 lane, u16 pattern) {
  constexpr u16 kQuads = 0x8000, kRotation = 0xc000, kFft = 0xe000, kBackwards = 1 << 10;
  // These bits of the lane's number stay as they are.
  const u32 kept = pattern & 31;
  if (pattern >= kFft) {
    u32 reversed = 0;
    for (int bit = 0; bit < 5; ++bit) reversed |= (lane >> bit & 1) << (4 - bit);
    return reversed >> std::popcount(kept) | (lane & kept);
  }
  if (pattern >= kRotation) {
    const u32 distance = pattern >> 5 & 31;
    return (lane & kept) | ((pattern & kBackwards ? lane - distance : lane + distance) & ~kept);
  }
  if (pattern >= kQuads) return (lane & -4) + (pattern >> 2 * (lane % 4) & 3);
  return ((lane & kept) | pattern >> 5) ^ pattern >> 10;
}

// The pattern is the low half of the word.
Owned decode_swizzle(Line& line) {
  const Operand out = take_vector(line), in = take_vector(line);
  line.take_modifier("offset");
  std::array<u32, kLanes> sources;
  for (int lane = 0; lane < kLanes; ++lane) {
    sources[lane] = (lane & 32) + swizzled(lane % 32, line.first_word) % 32;
  }
  return instruction([=](Wave& wave) { gather(wave, out, in, sources.data()); });
}

template <int distance>
Owned decode_swap(Line& line) {
  const Operand first = take_vector(line), second = take_vector(line);
  return instruction([=](Wave& wave) {
    if (distance && wave.exec() != kAllLanes) refuse(wave, "a swap of rows with inactive lanes");
    notify(wave, event::LaneSwap{first.index, second.index, distance});
    swap_lanes(wave.exec(), distance, wave.vector(first.index), wave.vector(second.index));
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
    {"v_permlane16_swap_b32", decode_swap<16>, kCdna4},
    {"v_permlane32_swap_b32", decode_swap<32>, kCdna4},
};

}  // namespace

Owned decode_cross_lane(Line& line) { return decode_form(kLaneForms, line); }

}  // namespace emulator
