// Branches, calls, barriers, traps, and the instructions that only wait.

#include <algorithm>
#include <atomic>

#include "isa/cdna/decode.h"

namespace emulator {
namespace {

constexpr uint64_t kWordBytes = 4;
// Recursion that keeps nothing on its stack would otherwise grow without a limit.
constexpr size_t kMaxCalls = 1 << 16;

// Every instruction here is complete before the next starts, and there are no caches.
constexpr Text kWithoutEffect[] = {
    "s_nop",       "v_nop",    "ds_nop",       "s_setprio",      "s_icache_inv",   "s_dcache_inv",
    "s_dcache_wb", "s_wakeup", "s_ttracedata", "s_incperflevel", "s_decperflevel", "v_clrexcp",
};

// A branch is taken if a register is zero, or if it is not.
struct Condition {
  Text name;
  Operand tested;
  bool if_zero;
};

constexpr Condition kConditions[] = {
    {"s_branch", {}, true},
    {"s_cbranch_scc0", scalar_operand(kScc), true},
    {"s_cbranch_scc1", scalar_operand(kScc), false},
    {"s_cbranch_vccz", scalar_operand(kVcc, 2), true},
    {"s_cbranch_vccnz", scalar_operand(kVcc, 2), false},
    {"s_cbranch_execz", scalar_operand(kExec, 2), true},
    {"s_cbranch_execnz", scalar_operand(kExec, 2), false},
};

struct Branch : Instruction {
  explicit Branch(const Condition& condition) : condition(condition) {}

  void execute(Wave& wave) const override {
    const bool is_taken = (condition.tested.uniform(wave) == 0) == condition.if_zero;
    notify(wave, event::Branch{{}, condition.tested, is_taken});
    if (!is_taken) return;
    if (!target) refuse(wave, "a branch out of its function");
    wave.next = target;
    if (target_address <= address) wave.spend(1);
  }

  const Condition condition;
};

uint64_t address_after(const Wave& wave) {
  return wave.block->code().base() + wave.current->address + kWordBytes;
}

void set_address(Wave& wave, const Operand& pair, uint64_t address) {
  notify(wave, event::ScalarWrite{{}, pair});
  wave.set_pair(pair.index, address);
}

void jump(Wave& wave, const Operand& pair) {
  notify(wave, event::OperandUse{{}, pair, event::OperandUse::call});
  wave.next = wave.block->dispatch().instruction_at(wave.pair(pair.index));
  if (!wave.next) {
    throw stop_at(wave, first_lane(wave.exec()), Outcome::bad_address, kOutOfBounds,
                  "a call or return goes to an address that is no GPU function of this file");
  }
  wave.spend(1);
}

Owned decode_call(Line& line) {
  const Operand link = take_scalar(line), callee = take_scalar(line);
  return instruction([link, callee](Wave& wave) {
    jump(wave, callee);
    set_address(wave, link, address_after(wave));
    if (wave.return_addresses.size() == kMaxCalls) refuse(wave, "recursion this deep");
    wave.return_addresses.push_back(address_after(wave));
  });
}

// A return, a tail call, or a branch that is too long for s_branch.
Owned decode_jump(Line& line) {
  return instruction([destination = take_scalar(line)](Wave& wave) {
    jump(wave, destination);
    auto& calls = wave.return_addresses;
    if (!calls.empty() && calls.back() == wave.pair(destination.index)) calls.pop_back();
  });
}

Owned decode_own_address(Line& line) {
  return instruction(
      [out = take_scalar(line)](Wave& wave) { set_address(wave, out, address_after(wave)); });
}

// The device library prints "FILE:LINE: FUNCTION: Device-side assertion `TEST' failed.", and Triton
// "device assertion failed: 'MESSAGE', in FUNCTION at FILE:LINE".
std::string reason_for_trap(std::string printed) {
  constexpr std::string_view kOfTriton = "device assertion failed: ";
  if (printed.starts_with(kOfTriton)) {
    const std::string message = printed.substr(0, printed.rfind(", in ")).substr(kOfTriton.size());
    return "the assertion " + message + " failed";
  }
  const size_t start = printed.find("assertion `");
  if (printed.ends_with('.')) printed.pop_back();
  return start == printed.npos ? "it trapped" : "the " + printed.substr(start);
}

// A debugger's breakpoint does nothing when no debugger is attached.
Owned decode_trap(Line& line) {
  constexpr int kBreakpoint = 3;
  return instruction([number = parse_integer(line.take_operand())](Wave& wave) {
    if (number == kBreakpoint) return;
    notify(wave, event::Trap{});
    const std::string printed = wave.block->dispatch().host_calls.last_error(wave.block->number());
    throw stop_at(wave, first_lane(wave.exec()), Outcome::faulted, kLaunchFailed,
                  reason_for_trap(printed));
  });
}

// A wave sleeps while it waits, either for the host or for another wave.
void sleep(Wave& wave) {
  if (wave.block->dispatch().host_calls.serve(wave)) return;
  wave.block->note_polling(wave);
  wave.state = Wave::State::paused;
}

// gfx90a's barrier for a cooperative grid. The operand is one less than the waves that meet at it.
Owned decode_grid_barrier(Line& line) {
  const Operand others = take_vector(line);
  line.take_flag("gds");
  return instruction([others](Wave& wave) {
    auto& arrivals = wave.block->dispatch().sync.arrivals;
    const uint64_t waves = wave.vector(others.index)[first_lane(wave.exec()) % kLanes] + 1ull;
    notify(wave, event::GridBarrier{});
    if (!wave.awaited_arrivals) wave.awaited_arrivals = (arrivals++ / waves + 1) * waves;
    if (arrivals >= wave.awaited_arrivals) {
      wave.awaited_arrivals = 0;
    } else {
      wave.next = wave.current;
      sleep(wave);
    }
  });
}

void wait_at_barrier(Wave& wave) { wave.state = Wave::State::at_barrier; }
void end_wave(Wave& wave) { wave.state = Wave::State::ended; }

template <bool releases>
void fence(Wave& wave) {
  notify(wave, event::Fence{releases});
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

// An instruction that changes nothing is skipped, unless a check observes it.
template <typename Event>
Owned without_effect(Line& line, Event event) {
  line.take_all();
  Owned nothing = instruction([event](Wave& wave) {
    if constexpr (!std::is_same_v<Event, event::Step>) notify(wave, event);
  });
  nothing->has_effect = Observers::kObserves<Event> || Observers::kObserves<event::Step>;
  return nothing;
}

Owned decode_wait(Line& line) { return without_effect(line, event::Wait{u16(line.first_word)}); }

template <void (*action)(Wave&)>
Owned ignoring_operands(Line& line) {
  line.take_all();
  return instruction([](Wave& wave) { action(wave); });
}

constexpr Form kControlForms[] = {
    {"s_swappc_b64", decode_call},
    {"s_setpc_b64", decode_jump},
    {"s_getpc_b64", decode_own_address},
    {"s_trap", decode_trap},
    {"ds_gws_barrier", decode_grid_barrier},
    {"s_sleep", ignoring_operands<sleep>},
    {"s_barrier", ignoring_operands<wait_at_barrier>},
    {"s_endpgm", ignoring_operands<end_wave>},
    {"s_waitcnt", decode_wait},
    {"buffer_wbl2", ignoring_operands<fence<true>>},
    {"buffer_inv", ignoring_operands<fence<false>>, kCdna3},
    {"buffer_invl2", ignoring_operands<fence<false>>, kGfx90aCaches},
    {"buffer_wbinvl1", ignoring_operands<fence<false>>, kGfx90aCaches},
    {"buffer_wbinvl1_vol", ignoring_operands<fence<false>>, kGfx90aCaches},
};

}  // namespace

Owned decode_control(Line& line) {
  if (std::ranges::count(kWithoutEffect, line.mnemonic)) return without_effect(line, event::Step{});
  if (const Condition* condition = find_row(kConditions, line.mnemonic)) {
    // The operand may be printed as a label, so the distance is taken from the word itself.
    line.take_operand();
    Owned branch = std::make_unique<Branch>(*condition);
    branch->target_address = line.address + kWordBytes * (1 + int16_t(line.first_word));
    return branch;
  }
  return decode_form(kControlForms, line);
}

}  // namespace emulator
