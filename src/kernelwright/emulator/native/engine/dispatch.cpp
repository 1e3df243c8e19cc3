#include "engine/dispatch.h"

#include <algorithm>

#include "engine/listing.h"
#include "engine/stack.h"
#include "engine/stop.h"
#include "isa/common/mode.h"

namespace emulator {
namespace {

// Hardware that preloads arguments skips this much code, which would load them.
constexpr uint64_t kPreloadCodeBytes = 256;

uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// The state of the device library's malloc, which starts as zeros and outlives each kernel.
void* device_heap() {
  constexpr size_t kBytes = 128 << 10;
  static void* heap = [] {
    void* start = allocate(kBytes, Space::heap);
    if (!start) throw std::bad_alloc();
    return std::memset(start, 0, kBytes);
  }();
  return heap;
}

[[noreturn]] void refuse_launch(const std::string& what) {
  throw Stop{Outcome::not_emulated, {kNotEmulated, what + " is not emulated"}};
}

}  // namespace

Dispatch::Dispatch(const Launch& launch, GridSync& sync, HostCalls& host_calls)
    : launch(launch),
      threads(launch.block[0] * launch.block[1] * launch.block[2]),
      sync(sync),
      host_calls(host_calls),
      descriptor_(*reinterpret_cast<const Descriptor*>(launch.kernel.descriptor)),
      arguments_(descriptor_.argument_bytes / sizeof(Lanes) + 2) {
  fill_arguments();
  fill_scalars();
  fill_thread_ids();
  allocations.reset({{address_of(arguments_.data()), arguments_.size() * sizeof(Lanes)},
                     {address_of(&packet_), sizeof packet_},
                     {address_of(&sync), sizeof sync},
                     host_calls.memory()});
  const uint64_t skipped = descriptor_.preloaded_words ? kPreloadCodeBytes : 0;
  entry_ = instruction_at(launch.kernel.descriptor + descriptor_.entry_offset + skipped);
  if (!entry_) refuse_launch("a kernel whose code has no symbol");
}

void Dispatch::fill_arguments() {
  const auto& [grid, block] = std::tie(launch.grid, launch.block);
  const uint16_t dimensions = grid[2] * block[2] > 1 ? 3 : grid[1] * block[1] > 1 ? 2 : 1;
  // Hidden arguments that are not listed here or below are zero.
  const std::pair<std::string_view, uint64_t> hidden[] = {
      {"hidden_block_count_x", grid[0]},
      {"hidden_block_count_y", grid[1]},
      {"hidden_block_count_z", grid[2]},
      {"hidden_group_size_x", block[0]},
      {"hidden_group_size_y", block[1]},
      {"hidden_group_size_z", block[2]},
      {"hidden_grid_dims", dimensions},
      {"hidden_dynamic_lds_size", launch.dynamic_shared_bytes},
      {"hidden_multigrid_sync_arg", launch.is_cooperative ? address_of(&sync) : 0},
  };
  void** given = launch.arguments;
  for (const Argument& argument : launch.kernel.arguments) {
    uint64_t value = 0;
    for (const auto& [kind, number] : hidden) {
      if (argument.kind == kind) value = number;
    }
    if (argument.kind == "hidden_hostcall_buffer") value = host_calls.reset();
    if (argument.kind == "hidden_heap_v1") value = address_of(device_heap());
    if (argument.kind == "hidden_printf_buffer") refuse_launch("-mprintf-kind=buffered");
    uint8_t* place = reinterpret_cast<uint8_t*>(arguments_.data()) + argument.offset;
    if (argument.kind.starts_with("hidden_")) {
      std::memcpy(place, &value, std::min<size_t>(argument.size, sizeof value));
    } else {
      std::memcpy(place, *given++, argument.size);
    }
  }
  packet_.dimensions = dimensions;
  for (int axis = 0; axis < 3; ++axis) {
    packet_.block[axis] = block[axis];
    packet_.threads[axis] = grid[axis] * block[axis];
  }
  packet_.private_bytes = private_bytes_for(launch.kernel);
  packet_.shared_bytes = launch.kernel.shared_bytes + launch.dynamic_shared_bytes;
  packet_.descriptor = launch.kernel.descriptor;
  packet_.arguments = address_of(arguments_.data());
}

void Dispatch::fill_scalars() {
  const auto add_pair = [&](bool is_wanted, uint64_t value) {
    if (is_wanted) scalars_.insert(scalars_.end(), {uint32_t(value), uint32_t(value >> 32)});
  };
  add_pair(descriptor_.wants_private_buffer, 0);
  add_pair(descriptor_.wants_private_buffer, uint64_t{kPerLaneBuffer} << 32);
  add_pair(descriptor_.wants_packet, address_of(&packet_));
  add_pair(descriptor_.wants_queue, 0);
  add_pair(descriptor_.wants_arguments, packet_.arguments);
  add_pair(descriptor_.wants_dispatch_id, 0);
  add_pair(descriptor_.wants_flat_scratch, 0);
  if (descriptor_.wants_private_bytes) scalars_.push_back(packet_.private_bytes);
  const uint32_t* preloaded = arguments_[0].words + descriptor_.first_preloaded_word;
  scalars_.insert(scalars_.end(), preloaded, preloaded + descriptor_.preloaded_words);
  scalars_.resize(kScalarRegisters);
  scalars_[kSharedBase + 1] = kSharedWindow >> 32;
  scalars_[kPrivateBase + 1] = kPrivateWindow >> 32;
}

// Ten bits for each axis that the kernel asks for.
void Dispatch::fill_thread_ids() {
  const uint32_t wanted = (1u << 10 * (descriptor_.last_thread_id + 1)) - 1;
  for (uint32_t z = 0; z < launch.block[2]; ++z) {
    for (uint32_t y = 0; y < launch.block[1]; ++y) {
      for (uint32_t x = 0; x < launch.block[0]; ++x) {
        thread_ids_.push_back((x | y << 10 | z << 20) & wanted);
      }
    }
  }
  thread_ids_.resize(threads + kLanes);
}

void Dispatch::start(Wave& wave, const Dim3& block) const {
  const Kernel& kernel = launch.kernel;
  std::ranges::copy(scalars_, wave.scalars);
  uint32_t* block_id = wave.scalars + descriptor_.user_scalars;
  for (int axis = 0; axis < 3; ++axis) {
    if (descriptor_.wants_block_ids >> axis & 1) *block_id++ = block[axis];
  }
  const uint32_t live_lanes = std::min<uint32_t>(kLanes, threads - wave.index * kLanes);
  wave.set_pair(kExec, kAllLanes >> (kLanes - live_lanes));

  // What an earlier block left in the registers would depend on which core ran it.
  wave.register_count = std::min((descriptor_.register_blocks + 1) * 8, kFirstAccumulator);
  std::fill_n(wave.vector(1), (wave.register_count - 1) * kLanes, ~0u);
  std::copy_n(&thread_ids_[wave.index * kLanes], kLanes, wave.vector(0));
  const uint32_t fixed_bytes = (kernel.private_bytes + 15) & -16;
  wave.private_bytes = packet_.private_bytes;
  wave.private_memory.resize(size_t{wave.private_bytes} * kLanes);
  for (size_t lane = 0; fixed_bytes && lane < kLanes; ++lane) {
    std::memset(&wave.private_memory[lane * wave.private_bytes], kFreshByte, fixed_bytes);
  }

  wave.mode = descriptor_.float_mode | kClampNanToZero | (descriptor_.is_ieee ? kIeeeMode : 0);
  wave.state = Wave::State::paused;
  wave.current = wave.next = entry_;
  wave.is_traced = false;
  wave.clock = wave.awaited_arrivals = 0;
  wave.return_addresses.clear();
}

const Instruction* Dispatch::instruction_at(uint64_t address) {
  const Instruction*& known = functions_[address];
  const CodeObject& code = *launch.kernel.object;
  if (!known) known = code.listing().instruction_at(address - code.base());
  return known;
}

}  // namespace emulator
