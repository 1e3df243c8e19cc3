"""Number formats: between a register's bits and Python's numbers."""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Integer:
    bits: int
    is_signed: bool = False

    def decode(self, bits):
        bits %= 1 << self.bits
        return bits - (1 << self.bits) if self.is_signed and bits >> self.bits - 1 else bits

    def encode(self, value):
        return int(value) % (1 << self.bits)

    def clamp(self, value):
        lowest = -(1 << self.bits - 1) if self.is_signed else 0
        return min(max(value, lowest), lowest + (1 << self.bits) - 1)

    def sample(self, random):
        top = 1 << self.bits - 1
        edge = random.choice([0, 1, -1, top, top - 1, 31, 32, 64])
        short = random.getrandbits(random.randint(1, self.bits)) * random.choice([1, -1])
        return self.encode(random.choice([edge, short, random.getrandbits(self.bits)]))

    def is_near(self, first, second, _ulps):
        return self.decode(first) == self.decode(second)


@dataclass(frozen=True)
class Float:
    bits: int
    fraction_bits: int
    bias: int
    # The code of the largest number. The next is infinity, in a format that has one.
    largest: int
    has_infinity: bool = True
    # FNUZ formats use the code of -0 for NaN.
    is_fnuz: bool = False

    @property
    def sign(self):
        return 1 << self.bits - 1

    def decode(self, bits):
        code, is_negative = bits % self.sign, bits & self.sign
        exponent, fraction = divmod(code, 1 << self.fraction_bits)
        if code > self.largest + self.has_infinity or (self.is_fnuz and is_negative and not code):
            return math.nan
        steps = fraction + (bool(exponent) << self.fraction_bits)
        power = max(exponent, 1) - self.bias - self.fraction_bits
        size = math.inf if code > self.largest else math.ldexp(steps, power)
        return -size if is_negative else size

    def encode(self, value, to_integer=round):
        """Rounds once: by default to the nearest, and to even at a tie."""
        nan = self.sign if self.is_fnuz else self.sign - 1
        if value != value:
            return nan
        code = self.largest + 1
        if abs(value) != math.inf:
            size = abs(Fraction(value))
            power = size.numerator.bit_length() - size.denominator.bit_length()
            exponent = max(power - (size < Fraction(2) ** power) + self.bias, 1) if size else 1
            steps = to_integer(size / Fraction(2) ** (exponent - self.bias - self.fraction_bits))
            code = (exponent - 1 << self.fraction_bits) + steps
            code = min(code, self.largest + (to_integer is round))
        if code > self.largest and not self.has_infinity:
            return nan
        is_negative = value < 0 if value else math.copysign(1, value) < 0
        return code | self.sign if is_negative and (code or not self.is_fnuz) else code

    def round(self, value):
        return self.decode(self.encode(value))

    def flush(self, value):
        return math.copysign(0, value) if abs(value) < 2.0 ** (1 - self.bias) else value

    def sample(self, random):
        """Any NaN is quiet, since Python's floats do not keep the difference."""
        kind, bits = random.randrange(4), random.getrandbits(self.bits)
        if kind == 0:
            edges = [0, 1, 1 << self.fraction_bits, self.largest, self.largest + 1, self.sign - 1]
            bits = random.choice(edges) | bits & self.sign
        elif kind == 1:
            bits = self.encode(random.randint(-9, 9) / 2)
        elif kind == 2:
            exponent = self.bias + random.randint(-2, 7) << self.fraction_bits
            bits = bits & self.sign | exponent | bits % (1 << self.fraction_bits)
        return self.encode(math.nan) if math.isnan(self.decode(bits)) else bits

    def is_near(self, first, second, ulps):
        a, b = self.decode(first), self.decode(second)
        if math.isnan(a) or math.isnan(b):
            return math.isnan(a) and math.isnan(b)
        return abs(first - second) <= ulps or (ulps > 0 and a == b)


@dataclass(frozen=True)
class Packed:
    """Several numbers in one operand, the first in the lowest bits."""

    part: Integer | Float
    count: int

    @property
    def bits(self):
        return self.part.bits * self.count

    def split(self, bits):
        return [(bits >> n * self.part.bits) % (1 << self.part.bits) for n in range(self.count)]

    def join(self, parts):
        return sum(bits << n * self.part.bits for n, bits in enumerate(parts))

    def decode(self, bits):
        return [self.part.decode(each) for each in self.split(bits)]

    def encode(self, values):
        return self.join(map(self.part.encode, values))

    def sample(self, random):
        return self.join(self.part.sample(random) for _ in range(self.count))

    def is_near(self, first, second, ulps):
        pairs = zip(self.split(first), self.split(second), strict=True)
        return all(self.part.is_near(a, b, ulps) for a, b in pairs)


FORMATS = {
    **{f"{kind}{n}": Integer(n, kind == "i") for kind in "bui" for n in (4, 8, 16, 32, 64)},
    "f16": Float(16, 10, 15, 0x7BFF),
    "bf16": Float(16, 7, 127, 0x7F7F),
    "f32": Float(32, 23, 127, 0x7F7FFFFF),
    "f64": Float(64, 52, 1023, 0x7FEFFFFFFFFFFFFF),
    "fp4": Float(4, 1, 1, 7, has_infinity=False),
    "fp8ocp": Float(8, 3, 7, 0x7E, has_infinity=False),
    "bf8ocp": Float(8, 2, 15, 0x7B),
    "fp8fnuz": Float(8, 3, 8, 0x7F, has_infinity=False, is_fnuz=True),
    "bf8fnuz": Float(8, 2, 16, 0x7F, has_infinity=False, is_fnuz=True),
}


def format_of(name):
    """Such as `i16`, or `i16x2` for two of them."""
    part, _, count = name.partition("x")
    return Packed(FORMATS[part], int(count)) if count else FORMATS[part]
