"""The scalar unit: arithmetic, named registers, branches and a wave's own state."""

import operator

from support.instruction_cases.model import ALL, Case, bit_field, first_set, reverse, scalar, sets

LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}
RELATIONS = {name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")}
RELATIONS["lg"] = operator.ne
WITHOUT_EFFECT = [
    *("s_nop 1", "v_nop", "ds_nop", "s_waitcnt vmcnt(0) lgkmcnt(0)", "s_setprio 1", "s_wakeup"),
    *("s_icache_inv", "s_dcache_inv", "s_dcache_wb", "s_ttracedata", "v_clrexcp", "s_sleep 1"),
    *("s_incperflevel 1", "s_decperflevel 1", "s_barrier", "s_trap 3", "buffer_wbl2"),
    *("buffer_inv sc1", "buffer_invl2", "buffer_wbinvl1", "buffer_wbinvl1_vol"),
    *("v_mov_b32 v20, 0; ds_gws_barrier v20 gds", "s_mov_b64 s[46:47], 7; s_endpgm"),
]


def nonzero(_exact, stored, *_):
    return stored != 0


def overflows(exact, stored, *_):
    return exact != stored


def cases():
    yield from arithmetic()
    for bits in (32, 64):
        yield from of_width(bits)
    yield from comparisons()
    yield from named_registers()
    yield from control()
    yield from wave_state()


def arithmetic():
    for kind in ("u32", "i32"):
        yield scalar(f"s_add_{kind}", lambda a, b: a + b, scc=overflows)
        yield scalar(f"s_sub_{kind}", lambda a, b: a - b, scc=overflows)
        yield scalar(f"s_mul_hi_{kind}", lambda a, b: a * b >> 32)
        yield scalar(f"s_min_{kind}", lambda a, b: min(a, b), scc=lambda _, __, a, b: a < b)
        yield scalar(f"s_max_{kind}", lambda a, b: max(a, b), scc=lambda _, __, a, b: a >= b)
    yield scalar("s_addc_u32", lambda a, b, c: a + b + c, "u32 u32 u32 scc", scc=overflows)
    yield scalar("s_subb_u32", lambda a, b, c: a - b - c, "u32 u32 u32 scc", scc=overflows)
    for n in (1, 2, 3, 4):
        yield scalar(f"s_lshl{n}_add_u32", lambda a, b, n=n: (a << n) + b, scc=overflows)
    yield scalar("s_mul_i32", lambda a, b: a * b)
    yield scalar("s_abs_i32", lambda a: abs(a), scc=nonzero)
    yield scalar("s_absdiff_i32", lambda a, b: abs(bit_field(a - b, 0, 32, True)), scc=nonzero)
    yield scalar("s_sext_i32_i8", lambda a: a, "i32 i8")
    yield scalar("s_sext_i32_i16", lambda a: a, "i32 i16")
    for name, (m, n) in {"ll": (0, 0), "lh": (0, 1), "hh": (1, 1)}.items():
        types = "u16x2 u16x2 u16x2"
        yield scalar(f"s_pack_{name}_b32_b16", lambda a, b, m=m, n=n: (a[m], b[n]), types)
    yield scalar("s_movk_i32 s46, 0x8001", lambda: -0x7FFF, "i32")
    yield scalar("s_cmovk_i32 s46, 0xfffe", lambda old, c: -2 if c else old, "i32 old:i32 scc")
    yield scalar("s_addk_i32 s46, 0x8000", lambda old: old - 0x8000, "i32 old:i32", scc=overflows)
    yield scalar("s_mulk_i32 s46, 0xfffd", lambda old: old * -3, "i32 old:i32")


def of_width(n):
    b, i, down = f"b{n}", f"i{n}", range(n - 1, -1, -1)
    yield scalar(f"s_mov_{b}", lambda a: a)
    yield scalar(f"s_cmov_{b}", lambda a, old, c: a if c else old, f"{b} {b} old:{b} scc")
    yield scalar(f"s_cselect_{b}", lambda x, y, c: x if c else y, f"{b} {b} {b} scc")
    yield scalar(f"s_not_{b}", lambda a: ~a, scc=nonzero)
    for name, function in LOGIC.items():
        yield scalar(f"s_{name}_{b}", function, scc=nonzero)
    yield scalar(f"s_lshl_{b}", lambda a, by: a << by % n, f"{b} {b} u32", scc=nonzero)
    yield scalar(f"s_lshr_{b}", lambda a, by: a >> by % n, f"{b} {b} u32", scc=nonzero)
    yield scalar(f"s_ashr_{i}", lambda a, by: a >> by % n, f"{i} {i} u32", scc=nonzero)
    for kind in (f"u{n}", i):

        def extract(a, spec, is_signed=kind == i):
            return bit_field(a, spec[0] % n, spec[1] % 128, is_signed)

        yield scalar(f"s_bfe_{kind}", extract, f"{kind} {kind} u16x2", scc=nonzero)
    yield scalar(f"s_bfm_{b}", lambda width, by: (1 << width % n) - 1 << by % n, f"{b} u32 u32")
    yield scalar(f"s_bitset0_{b}", lambda bit, old: old & ~(1 << bit % n), f"{b} u32 old:{b}")
    yield scalar(f"s_bitset1_{b}", lambda bit, old: old | 1 << bit % n, f"{b} u32 old:{b}")
    yield scalar(f"s_bitcmp0_{b}", lambda a, bit: ~a >> bit % n & 1, f"none {b} u32")
    yield scalar(f"s_bitcmp1_{b}", lambda a, bit: a >> bit % n & 1, f"none {b} u32")
    yield scalar(f"s_brev_{b}", lambda a: reverse(a, n))
    yield scalar(f"s_bcnt1_i32_{b}", lambda a: a.bit_count(), f"i32 {b}", scc=nonzero)
    yield scalar(f"s_bcnt0_i32_{b}", lambda a: n - a.bit_count(), f"i32 {b}", scc=nonzero)
    yield scalar(f"s_ff1_i32_{b}", lambda a: first_set(a, range(n)), f"i32 {b}")
    yield scalar(f"s_ff0_i32_{b}", lambda a: first_set(~a, range(n)), f"i32 {b}")
    yield scalar(f"s_flbit_i32_{b}", lambda a: first_set(a, down), f"i32 {b}")
    signed = "s_flbit_i32" if n == 32 else "s_flbit_i32_i64"
    yield scalar(signed, lambda a: first_set(~a if a < 0 else a, down), f"i32 {i}")


def comparisons():
    for name, holds in RELATIONS.items():
        for kind in ("i32", "u32", "u64") if name in ("eq", "lg") else ("i32", "u32"):
            yield scalar(
                f"s_cmp_{name}_{kind}", lambda a, b, f=holds: f(a, b), f"none {kind} {kind}"
            )
        for kind, constant in (("i32", -1), ("u32", 0xFFFF)):
            text = f"s_cmpk_{name}_{kind} s40, 0xffff"
            yield scalar(text, lambda a, f=holds, k=constant: f(a, k), f"none {kind}")


def named_registers():
    logic = {**LOGIC, "andn1": lambda a, b: ~a & b, "orn1": lambda a, b: ~a | b}
    for name, f in logic.items():
        yield sets(
            f"s_{name}_saveexec_b64 s[46:47], s[40:41]",
            out=lambda s: s.exec,
            exec=lambda s, f=f: f(s.a, s.exec) & ALL,
            scc=lambda s, f=f: f(s.a, s.exec) & ALL != 0,
        )
    for name in ("vcc", "exec", "flat_scratch"):
        text = f"s_mov_b64 {name}, s[40:41]; s_mov_b32 s46, {name}_hi; s_mov_b32 s47, {name}_lo"
        written = {name: lambda s: s.a} if name != "flat_scratch" else {}
        yield sets(text, out=lambda s: (s.a >> 32 | s.a << 32) & ALL, **written)
    yield sets("s_mov_b32 s46, m0; s_mov_b32 s47, src_scc", out=lambda s: s.m0 | s.scc << 32)
    yield sets("s_mov_b64 s[46:47], -7", out=lambda _: ALL - 6)
    yield sets("s_mov_b64 s[46:47], 0x12345678", out=lambda _: 0x12345678)


def control():
    yield from map(Case, WITHOUT_EFFECT)

    def zero_some(state, random):
        state.vcc, state.exec = (random.choice([0, 1, 1 << 63]) for _ in range(2))

    taken = {
        "s_branch": lambda _: True,
        "s_cbranch_scc0": lambda s: not s.scc,
        "s_cbranch_scc1": lambda s: s.scc,
        "s_cbranch_vccz": lambda s: not s.vcc,
        "s_cbranch_vccnz": lambda s: s.vcc,
        "s_cbranch_execz": lambda s: not s.exec,
        "s_cbranch_execnz": lambda s: s.exec,
    }
    for name, is_taken in taken.items():
        text = f"{name} 1; s_mov_b64 s[46:47], 7"
        yield sets(text, runs=16, prepare=zero_some, out=lambda s, f=is_taken: s.out if f(s) else 7)
    # Each of these has 4 bytes. The call goes over two, and the return comes back to the first.
    call = (
        "s_getpc_b64 s[52:53]; s_add_u32 s52, s52, 20; s_addc_u32 s53, s53, 0; "
        "s_swappc_b64 s[54:55], s[52:53]; s_lshl_b64 s[46:47], s[46:47], 1; s_branch 2; "
        "s_mov_b64 s[46:47], 7; s_setpc_b64 s[54:55]"
    )
    yield sets(call, out=lambda _: 14, scc=lambda _: 1)


def wave_state():
    read = "s_mov_b32 s47, 0; s_getreg_b32 s46, hwreg(HW_REG_MODE, 2, 4)"
    text = f"s_setreg_b32 hwreg(HW_REG_MODE, 0, 8), s40; {read}"
    yield sets(text, out=lambda s: s.a >> 2 & 15)
    yield sets(f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 4), 9; {read}", out=lambda _: 9)
    for clock in ("s_memtime", "s_memrealtime"):
        yield sets(
            f"{clock} s[52:53]; {clock} s[54:55]; s_waitcnt lgkmcnt(0); s_cmp_lt_u32 s52, s54",
            scc=lambda _: 1,
        )
    two = {"m0": lambda _: 2}
    yield sets("s_mov_b32 m0, 2; s_movrels_b64 s[46:47], s[40:41]", out=lambda s: s.b, **two)
    yield sets("s_mov_b32 m0, 2; s_movreld_b64 s[44:45], s[40:41]", out=lambda s: s.a, **two)
    low = "s_mov_b32 m0, 2; s_mov_b32 s47, 0"
    yield sets(f"{low}; s_movrels_b32 s46, s40", out=lambda s: s.b % 2**32, **two)
    yield sets(f"{low}; s_movreld_b32 s44, s40", out=lambda s: s.a % 2**32, **two)

    def indexed_moves(state):
        for lane in state.active:
            state.v[7][lane], state.v[8][lane] = state.v[1][lane], state.v[2][lane]
            state.v[9][lane] = state.v[0][lane]
        state.m0 = state.m0 & ~0xF0FF | 0x9002

    yield Case(
        "s_set_gpr_idx_on 1, gpr_idx(SRC0,DST); v_mov_b32 v6, v0; s_set_gpr_idx_idx 2; "
        "v_mov_b32 v6, v0; s_set_gpr_idx_off; v_mov_b32 v9, v0",
        indexed_moves,
    )
