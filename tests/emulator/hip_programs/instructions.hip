// Reads states of a wave from its input. For each, it runs the case of cases.inc that the state
// names, and writes the state that results. tests/support/instruction_cases/ has the cases.
#include "scenarios.h"

struct State {
  uint32_t v[10][64];
  uint64_t s[4], vcc, exec;
  uint32_t scc, m0, number, status;
  uint32_t memory[512], shared[512];
};

#define EACH_VECTOR(instruction) \
  ".irp n,0,1,2,3,4,5,6,7,8,9\n" instruction " offset:256*\\n\n.endr\n"
#define TEN(file, tens)                                                                     \
  file tens "0", file tens "1", file tens "2", file tens "3", file tens "4", file tens "5", \
      file tens "6", file tens "7", file tens "8", file tens "9"

__global__ void run_case(State* state) {
  __shared__ volatile uint32_t shared[512];
  // So that the wave has private memory.
  volatile uint32_t own[8];
  const uint32_t lane = threadIdx.x;
  own[lane % 8] = 0;
  for (int word = lane; word < 512; word += 64) shared[word] = state->shared[word];
  asm volatile(
      EACH_VECTOR("global_load_dword v\\n, %[offset], %[state]")
      "s_load_dwordx8 s[40:47], %[state], %[s]\n"
      "s_load_dwordx8 s[52:59], %[state], %[s]+32\n"
      "s_waitcnt vmcnt(0) lgkmcnt(0)\n"
      "s_mov_b64 s[48:49], %[memory]\n"
      "v_lshlrev_b32 v14, 2, %[offset]\n"
      "v_mov_b32 v13, s49\n"
      "v_add_co_u32 v12, vcc, s48, v14\n"
      "v_addc_co_u32 v13, vcc, 0, v13, vcc\n"
      "s_mov_b64 vcc, s[52:53]\n"
      "s_mov_b64 exec, s[54:55]\n"
      "s_mov_b32 m0, s57\n"
      ".macro begin number\n"
      "  s_cmpk_lg_u32 s58, \\number\n s_cbranch_scc1 1f\n s_cmp_lg_u32 s56, 0\n"
      ".endm\n"
      ".macro finish\n s_branch 2f\n 1:\n.endm\n"
#include "cases.inc"
      "s_trap 2\n"
      "2: s_mov_b64 s[48:49], vcc\n"
      "s_mov_b64 s[50:51], exec\n"
      "s_cselect_b32 s52, 1, 0\n"
      "s_mov_b32 s53, m0\n"
      "s_mov_b64 exec, -1\n"
      "s_waitcnt vmcnt(0) lgkmcnt(0)\n"
      EACH_VECTOR("global_store_dword %[offset], v\\n, %[state]")
      "v_mov_b32 v0, 0\n"
      ".irp n,40,41,42,43,44,45,46,47,48,49,50,51,52,53\n"
      "  v_mov_b32 v1, s\\n\n global_store_dword v0, v1, %[state] offset:%[s]+4*(\\n-40)\n"
      ".endr\n"
      :
      : [state] "s"(state), [memory] "s"(state->memory), [offset] "v"(4 * lane),
        [s] "n"(offsetof(State, s))
      : TEN("v", ""), TEN("v", "1"), TEN("v", "2"), "v30", "v31", "a0", "a1", TEN("s", "4"),
        TEN("s", "5"), "vcc", "scc", "memory");
  for (int word = lane; word < 512; word += 64) state->shared[word] = shared[word];
}

int main() {
  State *on_gpu = on_device<State>(1), state;
  while (std::fread(&state, sizeof state, 1, stdin)) {
    OK(hipMemcpy(on_gpu, &state, sizeof state, hipMemcpyHostToDevice));
    run_case<<<1, 64>>>(on_gpu);
    const hipError_t status = hipDeviceSynchronize();
    state = on_host(on_gpu, 1)[0];
    state.status = status;
    std::fwrite(&state, sizeof state, 1, stdout);
  }
}
