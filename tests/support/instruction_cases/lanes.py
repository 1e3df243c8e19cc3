"""Instructions that move values between lanes."""

from support.instruction_cases.model import ALL, LANES, Case, reverse, sets

# The lane that each lane reads, or None.
DPP = {
    "quad_perm:[2,3,3,0]": lambda n: n // 4 * 4 + (2, 3, 3, 0)[n % 4],
    "row_shl:3": lambda n: n + 3 if n % 16 < 13 else None,
    "row_shr:2": lambda n: n - 2 if n % 16 >= 2 else None,
    "row_ror:5": lambda n: n - 5 if n % 16 >= 5 else n + 11,
    "wave_shl:1": lambda n: n + 1 if n < 63 else None,
    "wave_shr:1": lambda n: n - 1 if n else None,
    "wave_rol:1": lambda n: (n + 1) % 64,
    "wave_ror:1": lambda n: (n - 1) % 64,
    "row_mirror": lambda n: n // 16 * 16 + 15 - n % 16,
    "row_half_mirror": lambda n: n // 8 * 8 + 7 - n % 8,
    # The first rows read their own value, as rocWMMA's tests expect of hardware.
    "row_bcast:15": lambda n: n // 16 * 16 - 1 if n >= 16 else n,
    "row_bcast:31": lambda n: 31 if n >= 32 else n,
    "row_newbcast:9": lambda n: n // 16 * 16 + 9,
}


def all_lanes(state, _random):
    state.exec = ALL


def writes(text, value, **details):
    """Each active lane of v6 gets `value(state, lane)`, unless that is None."""

    def effect(state):
        for lane, new in [(lane, value(state, lane)) for lane in state.active]:
            if new is not None:
                state.v[6][lane] = new

    return Case(text, effect, **details)


def from_lane(state, lane, otherwise=0):
    return state.v[0][lane] if lane is not None and state.exec >> lane & 1 else otherwise


def cases():
    yield from dpp()
    yield from scalars()
    yield from permutes()
    for name, distance in (("v_permlane16_swap_b32", 16), ("v_permlane32_swap_b32", 32)):

        def swap_rows(state, distance=distance):
            first, second = state.v[0], state.v[2]
            for n in (n for n in LANES if n // distance % 2):
                first[n], second[n - distance] = second[n - distance], first[n]

        yield Case(f"{name} v0, v2", swap_rows, all_lanes)

    def swap(state):
        for n in state.active:
            state.v[0][n], state.v[2][n] = state.v[2][n], state.v[0][n]

    yield Case("v_swap_b32 v0, v2", swap)


def dpp():
    for pattern, source in DPP.items():
        yield writes(
            f"v_mov_b32_dpp v6, v0 {pattern}", lambda s, n, f=source: from_lane(s, f(n), None)
        )
        yield writes(
            f"v_add_u32_dpp v6, v0, v2 {pattern} row_mask:0xd bank_mask:0x7 bound_ctrl:1",
            lambda s, n, f=source: (
                from_lane(s, f(n)) + s.v[2][n] if n // 16 != 1 and n % 16 < 12 else None
            ),
        )


def scalars():
    def low(value):
        return lambda s: s.out >> 32 << 32 | value(s)

    def write_lane(state):
        state.v[6][state.m0 % 64] = state.a % 2**32

    yield sets("v_readfirstlane_b32 s46, v0", runs=8, out=low(lambda s: s.v[0][s.active[0]]))
    yield sets("v_readlane_b32 s46, v0, s40", runs=8, out=low(lambda s: s.v[0][s.a % 64]))
    yield Case("v_writelane_b32 v6, s40, m0", write_lane, runs=8)
    for half, first in (("lo", 0), ("hi", 32)):
        yield writes(
            f"v_mbcnt_{half}_u32_b32 v6, v0, v2",
            lambda s, n, first=first: (s.v[0][n] & (1 << n) - 1 >> first).bit_count() + s.v[2][n],
        )


def permutes():
    def named(state, lane):
        return (state.v[2][lane] + 8) // 4 % 64

    yield writes("ds_bpermute_b32 v6, v2, v0 offset:8", lambda s, n: from_lane(s, named(s, n)))
    yield writes(
        "ds_permute_b32 v6, v2, v0 offset:8",
        lambda s, n: [0, *(s.v[0][m] for m in s.active if named(s, m) == n)][-1],
    )
    for mode, source in {
        "QUAD_PERM,1,1,3,0": lambda n: n // 4 * 4 + (1, 1, 3, 0)[n % 4],
        "SWAP,16": lambda n: n ^ 16,
        "REVERSE,8": lambda n: n // 8 * 8 + 7 - n % 8,
        "BROADCAST,8,5": lambda n: n // 8 * 8 + 5,
    }.items():
        text = f"ds_swizzle_b32 v6, v0 offset:swizzle({mode})"
        yield writes(text, lambda s, n, f=source: from_lane(s, f(n)))
    # Rotations both ways, of 32 lanes and of each 8; then the manual's two examples of FFT mode.
    for pattern, source in {
        0xC060: lambda n: n // 32 * 32 + (n + 3) % 32,
        0xC438: lambda n: n // 8 * 8 + (n - 1) % 8,
        0xE000: lambda n: n // 32 * 32 + reverse(n % 32, 5),
        0xE010: lambda n: n // 16 * 16 + reverse(n % 16, 4),
    }.items():
        text = f"ds_swizzle_b32 v6, v0 offset:{pattern}"
        yield writes(text, lambda s, n, f=source: from_lane(s, f(n)))
