"""A plain model of MFMA, from the formulas of AMD's manuals. It sums in doubles."""

import re
import struct
import subprocess
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernelwright.emulator.decode import llvm_program
from support.instruction_cases.formats import FORMATS, Float

TYPES = {
    **FORMATS,
    "xf32": FORMATS["f32"],
    "fp6": Float(6, 3, 1, 0x1F, has_infinity=False),
    "bf6": Float(6, 2, 3, 0x1F, has_infinity=False),
}
CHOSEN_TYPES = ("fp8", "bf8", "fp6", "bf6", "fp4")
# The quarter of the wave that each quarter reads its B from, for each value of blgp.
QUARTERS = ("0123", "0101", "2323", "1230", "0000", "1111", "2222", "3333")
# What one lane is given: see matrices.hip.
LANE = np.dtype([("a", "u1", 32), ("b", "u1", 32), ("c", "u1", 128), ("scales", "u1", (2, 4))])


def mnemonics(toolchain, arch):
    """The dense matrix instructions that LLVM can decode, but for the scaled ones."""
    operands = 0x110 | 0x118 << 9 | 0x120 << 18
    codes = (struct.pack("<II", 0xD380_0020 | opcode << 16, operands) for opcode in range(128))
    text = "".join(f"[{','.join(map(hex, code))}]\n" for code in codes)
    command = [*llvm_program(toolchain, "llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={arch}"]
    done = subprocess.run([*command, "--disassemble"], input=text, capture_output=True, text=True)
    return re.findall(r"\bv_mfma_([fi]\d\d_\w+)", done.stdout)


def unpack(lanes, bits):
    """Each lane's bytes, as items of this many bits."""
    digits = np.unpackbits(lanes, axis=1, bitorder="little").astype(np.uint64)
    digits = digits[:, : digits.shape[1] // bits * bits].reshape(64, -1, bits)
    return (digits << np.arange(bits, dtype=np.uint64)).sum(axis=2)


def pack(items, bits, size):
    digits = items.astype(np.uint64)[:, :, None] >> np.arange(bits, dtype=np.uint64) & np.uint64(1)
    lanes = np.packbits(digits.reshape(64, -1).astype(np.uint8), axis=1, bitorder="little")
    return np.pad(lanes, ((0, 0), (0, size - lanes.shape[1])))


def decode(items, name):
    if name in ("i8", "i32", "f16", "f32", "f64"):
        width = TYPES[name].bits // 8
        return items.astype(f"u{width}").view(f"{name[0]}{width}").astype(float)
    if name in ("bf16", "xf32"):
        return decode(items << np.uint64(16) if name == "bf16" else items // 8192 * 8192, "f32")
    return np.array([TYPES[name].decode(code) for code in range(1 << TYPES[name].bits)])[items]


@dataclass(frozen=True)
class Mfma:
    arch: str
    # Without `v_mfma_`.
    name: str
    cbsz: int = 0
    abid: int = 0
    blgp: int = 0
    # Which byte of each scale's register counts.
    scale_bytes: tuple[int, int] | None = None
    constant_c: float | None = None
    # The C++ that runs it, if that is more than its builtin.
    call: str = ""

    @cached_property
    def parts(self):
        """The result's type, M, K, and the types of the factors."""
        pattern = r"(\w\d\d)_(\d+)x\d+x(\d+)_?(?:\d+b_)?(\w+?)(?:_1k)?"
        result, size, depth, factors = re.fullmatch(pattern, self.name).groups()
        return result, int(size), int(depth), factors

    @property
    def types(self):
        result, _, _, factors = self.parts
        names = factors.split("_") * 2
        if factors == "f8f6f4":
            names = [CHOSEN_TYPES[self.cbsz], CHOSEN_TYPES[self.blgp]]
        family = "fnuz" if self.arch == "gfx942" else "ocp"
        return *(each + family * (each in ("fp8", "bf8")) for each in names[:2]), result

    @property
    def shape(self):
        """The number of blocks, M and K. There are several blocks if one would leave lanes empty."""
        _, size, depth, factors = self.parts
        is_first_bf16 = self.arch == "gfx90a" and not self.name.endswith("_1k")
        least_per_lane = {"i8": 4, "f16": 4, "bf16": 2 if is_first_bf16 else 4}.get(factors, 1)
        return max(1, 64 * least_per_lane // (size * depth)), size, depth

    def factor_places(self, index):
        """The lane and the item of each A[block, i, k] or B[block, k, i]."""
        blocks, size, depth = self.shape
        block, i, k = np.indices(self.shape)
        moves = self.parts[3] not in ("f64", "f8f6f4")
        if moves and index == 0:
            block = block >> self.cbsz << self.cbsz | self.abid
        per_lane = depth * size * blocks // 64
        group, item = divmod(k, per_lane)
        if per_lane == 32 and TYPES[self.types[index]].bits == 8:
            half, k = divmod(k, depth // 2)
            group, item = k // 16, 16 * half + k % 16
        lane = i + size * (block + blocks * group)
        if moves and index == 1:
            lane = 16 * np.array([*map(int, QUARTERS[self.blgp])])[lane // 16] + lane % 16
        return lane, item

    def sum_places(self):
        """The lane and the item of each C[block, i, j]."""
        blocks, size, _ = self.shape
        block, i, j = np.indices((blocks, size, size))
        if self.parts[0] == "f64":
            return (j + 4 * block + 16 * i, 0 * i) if size == 4 else (j + i % 4 * 16, i // 4)
        if size == 4:
            return j + 4 * block, i
        groups = 64 // size
        return j + i // 4 % groups * size, i % 4 + i // 4 // groups * 4 + block * size // groups

    def sums_in(self, lanes):
        return decode(unpack(lanes, TYPES[self.types[2]].bits)[self.sum_places()], self.types[2])

    def operands(self, lanes):
        """The values of A, of B transposed, and of C."""
        a, b = (
            decode(unpack(lanes[field], TYPES[name].bits)[self.factor_places(index)], name)
            for index, (field, name) in enumerate(zip("ab", self.types, strict=False))
        )
        c = self.sums_in(lanes["c"])
        return a, b, c if self.constant_c is None else np.full_like(c, self.constant_c)

    def result(self, lanes):
        """D, and the sum of the sizes of its terms."""
        a, b, c = self.operands(lanes)
        kind = self.types[0]
        if kind == "f64":
            a, b, c = (
                -each if self.blgp >> bit & 1 else each for bit, each in enumerate((a, b, c))
            )
        if self.arch == "gfx90a" and kind in ("f16", "bf16"):
            a, b = (np.where(abs(each) < 2.0 ** (1 - TYPES[kind].bias), 0, each) for each in (a, b))
            c = np.where(abs(c) < 2.0**-126, 0, c)
        if self.scale_bytes:
            _, i, k = np.indices(self.shape)
            codes = lanes["scales"][i + k // 32 * self.shape[1]].astype(int)
            scales = np.where(codes == 255, np.nan, 2.0 ** (codes - 127))
            a, b = (x * scales[..., n, self.scale_bytes[n]] for n, x in enumerate((a, b)))
        products = a[:, :, None] * b[:, None]
        d = c + products.sum(axis=3)
        if kind == "i8":
            d = (d + 2**31) % 2**32 - 2**31
        return d, abs(c) + abs(products).sum(axis=3)
