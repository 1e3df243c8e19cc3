#include "isa/cdna/address.h"

#include "engine/block.h"

namespace emulator {
namespace {

struct Prefix {
  Text name;
  Encoding encoding;
  Segment segment;
};

// In the order of the encodings. A buffer in global memory needs no segment.
constexpr Prefix kPrefixes[] = {
    {"global_", Encoding::global, Segment::global},
    {"flat_", Encoding::flat, Segment::flat},
    {"scratch_", Encoding::scratch, Segment::scratch},
    {"buffer_", Encoding::buffer, Segment::scratch},
    {"ds_", Encoding::ds, Segment::shared},
};

// The buffer through which gfx90a reaches private memory has no address here.
bool is_private(const Wave& wave, const Operand& buffer) {
  return wave.scalars[buffer.index + 3] == kPerLaneBuffer && !wave.scalars[buffer.index + 1];
}

void take_cache_bits(Line& line, Address& address) {
  for (const Text scope : {"glc", "sc1", "scc"})
    address.is_device_coherent |= line.take_flag(scope);
  // With nt, sc0 is only a hint for the caches, such as Triton's .cg and .cs, and never an
  // atomic's.
  const bool is_streaming = line.take_flag("nt");
  address.is_coherent = (line.take_flag("sc0") && !is_streaming) || address.is_device_coherent;
  line.take_flag("slc");
}

}  // namespace

std::optional<Encoding> strip_encoding(Text& mnemonic) {
  for (const Prefix& prefix : kPrefixes) {
    if (strip_prefix(mnemonic, prefix.name)) return prefix.encoding;
  }
  return std::nullopt;
}

MemoryOperands take_memory_operands(Line& line, Encoding encoding, bool has_result,
                                    int data_count) {
  MemoryOperands operands{{encoding}};
  Address& address = operands.address;
  const auto take_any = [&] { return parse_operand(line.take_operand(), Type::b32); };
  if (has_result) operands.result = take_vector(line);
  if (data_count && encoding == Encoding::buffer) operands.data = take_vector(line);
  address.vector = take_any();
  if (encoding == Encoding::buffer) {
    address.buffer = take_scalar(line);
    address.has_index = line.take_flag("idxen");
    address.has_offset = line.take_flag("offen");
  } else {
    if (data_count > 0) operands.data = take_vector(line);
    if (data_count > 1) operands.more_data = take_vector(line);
  }
  if (encoding != Encoding::ds && encoding != Encoding::flat) address.scalar = take_any();
  address.offset = line.take_number("offset");
  take_cache_bits(line, address);
  return operands;
}

void Address::locate(Wave& wave, int64_t more, uint32_t bytes, Access& access) const {
  access.lanes = wave.exec();
  access.bytes = bytes;
  access.is_coherent = is_coherent;
  access.is_device_coherent = is_device_coherent;
  notify(wave, event::OperandUse{{}, vector, event::OperandUse::address});
  notify(wave, event::OperandUse{{}, scalar, event::OperandUse::address});
  uint64_t base = scalar.uniform(wave);
  if (encoding == Encoding::buffer) {
    if (has_index || !is_private(wave, buffer)) return locate_in_buffer(wave, more, access);
    // The stack pointer counts the bytes of all the wave's lanes together.
    base /= kLanes;
  }
  base += offset + more;
  const uint32_t* low = wave.vector(vector.index);
  if (access.may_copy_together() && encoding == Encoding::global &&
      is_ascending(low, vector.count, bytes)) {
    access.addresses[0] = base + low[0] + (vector.count == 2 ? uint64_t{low[kLanes]} << 32 : 0);
    access.is_contiguous = true;
    return;
  }
  if (vector.count == 2) {
    EACH_LANE(lane)
    access.addresses[lane] = base + (low[lane] | uint64_t{low[kLanes + lane]} << 32);
  } else {
    const uint32_t used = vector.exists() ? ~0u : 0;
    EACH_LANE(lane) access.addresses[lane] = base + (low[lane] & used);
  }
  access.locate(wave, kPrefixes[int(encoding)].segment);
}

}  // namespace emulator
