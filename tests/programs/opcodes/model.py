"""A wave as the tests see it, and values that find mistakes."""

import random
from array import array
from functools import cache

from floats import FORMATS, decode, encode, width

ROWS, MEMORY_BYTES, PRIVATE_BYTES = 48, 2048, 32
# Places among the scalars, after 32 numbered ones.
VCC, EXEC, M0, SCC, MODE = 32, 34, 36, 37, 38
USUAL_MODE = 0x3F0

dice = random.Random()


def sample(kind):
    """The bits of a value that is often at an edge."""
    bits = width(kind)
    if kind not in FORMATS:
        edge = dice.choice([0, 1 << bits - 1, 1 << dice.randrange(bits)]) + dice.randint(-1, 1)
        small = dice.randint(-70, 70)
        return dice.choice([edge, small, dice.getrandbits(bits), dice.getrandbits(dice.randint(1, bits))]) % (1 << bits)
    mantissas = FORMATS[kind][1]
    infinity = encode(float("inf"), kind)
    magnitude = dice.choice(
        [
            dice.choice([0, 1, infinity, infinity - 1, infinity + 1, 1 << mantissas, dice.getrandbits(mantissas)]),
            dice.getrandbits(bits - 1),
            dice.getrandbits(bits - 1),
            encode(dice.randint(0, 12) / 4, kind),
            encode(dice.random() * 2, kind),
            encode(dice.random() * 2 ** dice.randint(0, 34), kind),
        ]
    )
    # Python's floats cannot tell a NaN that signals.
    return magnitude | (magnitude > infinity) << mantissas - 1 | dice.getrandbits(1) << bits - 1


def word(kind):
    """The same, or two of 16 bits."""
    return sample(kind) | sample(kind) << 16 if width(kind) == 16 else sample(kind)


@cache
def pool(kind):
    return [word(kind) for _ in range(4096)]


class Wave:
    def __init__(self, target, size):
        self.target, self.size = target, size
        self.is_cdna = target.startswith("gfx9")
        self.v = array("I", dice.randbytes(4 * 64 * ROWS))
        self.s = array("I", dice.randbytes(4 * 64))
        self.memory, self.lds = (bytearray(dice.randbytes(MEMORY_BYTES)) for _ in range(2))
        self.private = [bytearray(dice.randbytes(PRIVATE_BYTES)) for _ in range(64)]
        self.s[SCC], self.s[MODE] = dice.getrandbits(1), USUAL_MODE
        self.set_mask(EXEC, dice.choice([-1, -1, dice.getrandbits(64) | dice.getrandbits(64)]))
        self.vcc = "vcc" if size == 64 else "vcc_lo"
        # Results that may be another NaN, or some steps off.
        self.loose = []

    def scalar(self, first, bits=32):
        return self.s[first] | (self.s[first + 1] << 32 if bits == 64 else 0)

    def set_scalar(self, first, value, bits=32):
        for index in range(max(bits // 32, 1)):
            self.s[first + index] = value >> 32 * index & 0xFFFFFFFF

    def mask(self, first):
        return self.scalar(first, self.size)

    def set_mask(self, first, value):
        self.set_scalar(first, value, self.size)

    def lanes(self):
        on = self.mask(EXEC)
        return [lane for lane in range(self.size) if on >> lane & 1]

    def get(self, row, lane, bits=32, first=0):
        words = range((first + bits + 31) // 32)
        return sum(self.v[64 * (row + index) + lane] << 32 * index for index in words) >> first & (1 << bits) - 1

    def put(self, row, lane, value, bits=32, first=0):
        whole = self.get(row, lane, (first + bits + 31) // 32 * 32)
        whole ^= (whole ^ value << first) & (1 << bits) - 1 << first
        for index in range((first + bits + 31) // 32):
            self.v[64 * (row + index) + lane] = whole >> 32 * index & 0xFFFFFFFF

    def fill(self, row, kind):
        values = dice.choices(pool(kind), k=64)
        for index in range(max(width(kind) // 32, 1)):
            self.v[64 * (row + index) : 64 * (row + index + 1)] = array("I", [it >> 32 * index & 0xFFFFFFFF for it in values])

    def tolerate(self, other):
        """Takes over the other's floats where they are as good."""
        for row, lane, first, kind, steps in self.loose:
            ours, theirs = (it.get(row, lane, width(kind), first) for it in (self, other))
            a, b = decode(ours, kind), decode(theirs, kind)
            if (a != a and b != b) or (steps and (a == b or abs(ours - theirs) <= steps)):
                self.put(row, lane, theirs, width(kind), first)


def registers(letter, first, bits):
    return f"{letter}{first}" if bits <= 32 else f"{letter}[{first}:{first + bits // 32 - 1}]"


def chance(part):
    return dice.random() < part
