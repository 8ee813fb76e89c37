"""What each lanewise instruction gives: the kinds of its result and sources, and a function of their values."""

import math
import operator
import re
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from floats import FORMATS, TOWARD_ZERO, byte_of, byte_value, decode, encode, fused, ordered, quotient, rounded, signed, width


class Meaning(NamedTuple):
    """Notes: `clamp` saturates, `directed` heeds the rounding, `flush` has no denormals, `near` may be a step off."""

    result: str
    sources: list
    function: object
    notes: str


def fields(value, bits, count, is_signed=False):
    parts = [value >> bits * index & (1 << bits) - 1 for index in range(count)]
    return [signed(it, bits) for it in parts] if is_signed else parts


def joined(parts, bits):
    return sum(it % (1 << bits) << bits * index for index, it in enumerate(parts))


def saturated(value, kind):
    least = -(1 << width(kind) - 1) if kind[0] == "i" else 0
    return 0 if value != value else int(max(least, min(value, least + (1 << width(kind)) - 1)))


def first_one(text):
    return text.find("1")


def differences(a, b, is_masked=False):
    return sum(abs(x - y) for x, y in zip(fields(a, 8, 4), fields(b, 8, 4)) if y or not is_masked)


def permuted(a, b, selects):
    data = fields(a << 32 | b, 8, 8)
    choices = data + [255 * (data[index] >> 7) for index in (1, 3, 5, 7)] + [0]
    return joined([choices[it] if it < 13 else 255 for it in fields(selects, 8, 4)], 8)


def integral(function):
    return lambda a: math.copysign(function(a), a) if math.isfinite(a) else a


def turn(function):
    def of(a):
        if not math.isfinite(a):
            return math.nan
        part = math.remainder(a, 1)
        value = function(2 * math.pi * part)
        return float(round(value)) if part * 4 % 1 == 0 else value

    return of


def cube(x, y, z):
    """The face, s, t and twice the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return (5.0, -x, -y, 2 * z) if z < 0 else (4.0, x, -y, 2 * z)
    if abs(y) >= abs(x):
        return (3.0, x, -z, 2 * y) if y < 0 else (2.0, x, z, 2 * y)
    return (1.0, z, -y, 2 * x) if x < 0 else (0.0, -z, -y, 2 * x)


@cache
def two_over_pi():
    def arctangent(inverse):
        return sum((-1) ** n * ((1 << 1400) // inverse ** (2 * n + 1) // (2 * n + 1)) for n in range(320))

    return (2 << 1400 + 1201) // (16 * arctangent(5) - 4 * arctangent(239))


def reduction(angle, part):
    exponent = encode(angle, "f64") >> 52 & 2047
    skipped = part % 32 * 53 + max(exponent - 1077, 0)
    bits = two_over_pi() << skipped >> 1201 - 53 & (1 << 53) - 1
    return bits * Fraction(2) ** (128 * (exponent >= 1968) - 53 - skipped)


def float_class(bits, kind):
    value, mantissas = decode(bits, kind), FORMATS[kind][1]
    if value != value:
        return bits >> mantissas - 1 & 1
    rank = 3 if math.isinf(value) else 0 if value == 0 else 1 if decode(bits, kind, True) == 0 else 2
    return 5 - rank if math.copysign(1, value) < 0 else 6 + rank


def fix_quotient(q, below, above):
    special = quotient(above, below)
    return special if isinstance(special, float) else math.copysign(q if q == q else math.inf, special)


RELATIONS = {"lt": operator.lt, "le": operator.le, "eq": operator.eq, "ge": operator.ge, "gt": operator.gt}
RELATIONS |= {"lg": lambda a, b: a < b or a > b, "ne": operator.ne, "o": lambda a, b: a == a and b == b}
RELATIONS |= {"u": lambda a, b: a != a or b != b, "f": lambda a, b: False, "t": lambda a, b: True, "tru": lambda a, b: True}


def relation(name):
    return RELATIONS.get(name) or (lambda a, b: not RELATIONS[name[1:]](a, b))


def rules(t, s, target):
    """`t` is the first type in the name, and `s` the last."""
    n = width(t) if t[0] in "biu" and t[1:].isdigit() else 0
    least, most = (lambda *all: ordered(min, *all)), (lambda *all: ordered(max, *all))

    def unfused(a, b, c):
        a, b, c = (rounded(it, t, True) for it in (a, b, c))
        return rounded(fused(rounded(fused(a, b), t, True), 1, c), t, True)

    def legacy(a, b):
        return 0.0 if a == 0 or b == 0 else fused(a, b)

    def short(a):
        return signed(a, 24) if t[0] == "i" else a & 0xFFFFFF

    def norm(a):
        return 0 if a != a else round(max(-1 if t[0] == "i" else 0, min(a, 1)) * Fraction(32767 if t[0] == "i" else 65535))

    def dot(a, b, c):
        x, y = ([decode(it, s, target == "gfx90a") for it in fields(word, 16, 2)] for word in (a, b))
        rough = c + x[0] * y[0] + x[1] * y[1]
        return (math.isfinite(rough) and Fraction(c) + Fraction(x[0] * y[0]) + Fraction(x[1] * y[1])) or rough

    def whole_dot(a, b, c):
        x, y = (fields(word, width(s), 32 // width(s), s[0] == "i") for word in (a, b))
        return c + sum(map(operator.mul, x, y))

    def median(a, b, c):
        return least(a, b, c) if a != a or b != b or c != c else sorted([a, b, c])[1]

    def fraction(a):
        return min(Fraction(a) % 1, 1 - Fraction(1, 2 << FORMATS[t][1])) if math.isfinite(a) else math.nan

    def scaled(a, power):
        return Fraction(a) * Fraction(2) ** max(-5000, min(power, 5000)) if a and math.isfinite(a) else a

    def root(a):
        return math.sqrt(a) if a >= 0 else math.nan

    one, two, three = (" ".join([t] * count) for count in (2, 3, 4))
    f, i, u3 = r"_f(16|32|64)", r"(_nc)?_[iub](16|32|64)", "u32 u32 u32 u32"
    return [
        (r"cmpx?_class" + f, f"mask bits{s[1:]} u{min(width(s), 32) if s in FORMATS else 32}", lambda a, b: b >> float_class(a, t) & 1, ""),
        ("add" + f, two, lambda a, b: fused(a, 1, b), "directed"),
        ("sub" + f, two, lambda a, b: fused(b, -1, a), "directed"),
        ("subrev" + f, two, lambda a, b: fused(a, -1, b), "directed"),
        ("mul" + f, two, fused, "directed"),
        ("(fma|fmac|fmaak|fmamk)" + f + "|fma_legacy_f16", three, fused, "directed"),
        ("(mad|mac|madak|madmk)" + f + "|mad_legacy_f16", three, unfused, ""),
        ("mad_legacy_f32", three, lambda a, b, c: fused(rounded(legacy(a, b), t, True), 1, c), "flush"),
        ("mul_(legacy|dx9_zero)_f32", two, legacy, ""),
        ("fmac?_(legacy|dx9_zero)_f32", three, lambda a, b, c: c if a == 0 or b == 0 else fused(a, b, c), ""),
        ("mullit_f32", three, lambda a, b, c: legacy(a, b) if b > decode(0xFF7FFFFF, t) and c > 0 else decode(0xFF7FFFFF, t), ""),
        ("min" + f, two, least, ""),
        ("max" + f, two, most, ""),
        ("min3" + f, three, least, ""),
        ("max3" + f, three, most, ""),
        ("med3" + f, three, median, "near"),
        ("minmax" + f, three, lambda a, b, c: most(least(a, b), c), ""),
        ("maxmin" + f, three, lambda a, b, c: least(most(a, b), c), ""),
        ("floor" + f, one, integral(math.floor), ""),
        ("ceil" + f, one, integral(math.ceil), ""),
        ("trunc" + f, one, integral(math.trunc), ""),
        ("rndne" + f, one, integral(round), ""),
        ("fract" + f, one, fraction, ""),
        ("ldexp" + f, f"{t} {t} i{16 if t == 'f16' else 32}", scaled, "directed"),
        ("frexp_mant" + f, one, lambda a: math.frexp(a)[0], ""),
        (r"frexp_exp_i\d+" + f, f"{t} {s}", lambda a: math.frexp(a)[1], ""),
        ("rcp(_iflag)?" + f, one, lambda a: quotient(1.0, a), "flush"),
        ("sqrt" + f, one, root, "flush"),
        ("rsq" + f, one, lambda a: quotient(1.0, root(a)), "flush near"),
        ("exp(_legacy)?" + f, one, lambda a: math.inf if a > 200 else 2.0**a, "flush near"),
        ("log(_legacy)?" + f, one, lambda a: -math.inf if a == 0 else math.log2(a) if a > 0 else math.nan, "flush near"),
        ("sin" + f, one, turn(math.sin), "near"),
        ("cos" + f, one, turn(math.cos), "near"),
        *((f"cube{part}_f32", three, lambda *all, at=at: cube(*all)[at], "") for at, part in enumerate(["id", "sc", "tc", "ma"])),
        ("div_fixup(_legacy)?_f16", three, fix_quotient, ""),
        ("trig_preop_f64", "f64 f64 u32", reduction, ""),
        ("pack_b32_f16", "u32 bits16 bits16", lambda a, b: a | b << 16, ""),
        ("dot2(c|acc)?_b?f(16|32)_b?f16", f"{t} two_{s} two_{s} {t}", dot, "flush near"),
        (r"dot\dc?_[iu]32_[iu]\d+", f"{t} u32 u32 {t}", whole_dot, "clamp"),
        (r"cvt_f\d+_[fiu]\d\d", f"{t} {s}", lambda a: a, "directed"),
        (r"cvt_[iu]\d+_[fiu]\d\d", f"{t} {s}", lambda a: saturated(a, t), ""),
        *((f"cvt_f32_ubyte{at}", "f32 u32", lambda a, at=at: fields(a, 8, 4)[at], "") for at in range(4)),
        ("cvt_off_f32_i4", "f32 u32", lambda a: signed(a, 4) / 16, ""),
        ("cvt_(flr|floor)_i32_f32", "i32 f32", lambda a: saturated(integral(math.floor)(a), t), ""),
        ("cvt_(rpi|nearest)_i32_f32", "i32 f32", lambda a: saturated(integral(math.floor)(a + 0.5), t), ""),
        ("cvt_norm_.16_f16", f"{t} f16", norm, ""),
        ("cvt_pk_?norm_.16_f..", f"u32 {s} {s}", lambda *two: joined(map(norm, two), 16), ""),
        ("cvt_pk_?rtz_f16_f32", "halves f32 f32", lambda *two: joined([encode(it, t, TOWARD_ZERO) for it in two], 16), ""),
        ("cvt_pk_[iu]16_.32", f"u32 {s} {s}", lambda *two: joined([saturated(it, t) for it in two], 16), ""),
        ("cvt_pk(accum)?_u8_f32", "u32 f32 u32 u32", lambda a, b, c: c & ~(255 << b % 4 * 8) | saturated(integral(round)(a), t) << b % 4 * 8, ""),
        ("cvt_f32_(fp|bf)8", "f32 u32", lambda a: byte_value(a, s), ""),
        ("cvt_pk_f32_(fp|bf)8", "singles u32", lambda a: joined([encode(byte_value(it, s), t) for it in (a, a >> 8)], 32), ""),
        ("cvt_pk_(fp|bf)8_f32", "u16 f32 f32", lambda *two: joined([byte_of(it, t) for it in two], 8), ""),
        ("cvt_sr_(fp|bf)8_f32", "u8 f32 u32", lambda a, noise: byte_of(a, t, noise), ""),
        ("add" + i, two, operator.add, "clamp"),
        ("sub" + i, two, operator.sub, "clamp"),
        ("subrev" + i, two, lambda a, b: b - a, "clamp"),
        ("add_co_u32", two, operator.add, "clamp carry"),
        ("sub_co_u32", two, operator.sub, "clamp carry"),
        ("subrev_co_u32", two, lambda a, b: b - a, "clamp carry"),
        ("(addc_co|add_co_ci)_u32", two + " mask", lambda a, b, c: a + b + c, "clamp carry"),
        ("(subb_co|sub_co_ci)_u32", two + " mask", lambda a, b, c: a - b - c, "clamp carry"),
        ("(subbrev_co|subrev_co_ci)_u32", two + " mask", lambda a, b, c: b - a - c, "clamp carry"),
        ("mad_.64_.32", f"{t} {s} {s} {t}", lambda a, b, c: a * b + c, "clamp carry"),
        ("mad(_legacy|_.32)?_.16", f"{t} {s} {s} {t}", lambda a, b, c: a * b + c, "clamp"),
        ("mad_.32_.24", three, lambda a, b, c: short(a) * short(b) + c, "clamp"),
        ("mul_.32_.24", two, lambda a, b: short(a) * short(b), "clamp"),
        ("mul_hi_.32_.24", two, lambda a, b: short(a) * short(b) >> 32, ""),
        ("mul_lo" + i, two, operator.mul, ""),
        ("mul_hi" + i, two, lambda a, b: a * b >> 32, ""),
        ("min" + i, two, min, ""),
        ("max" + i, two, max, ""),
        ("min3" + i, three, min, ""),
        ("max3" + i, three, max, ""),
        ("med3" + i, three, lambda *all: sorted(all)[1], ""),
        ("minmax" + i, three, lambda a, b, c: max(min(a, b), c), ""),
        ("maxmin" + i, three, lambda a, b, c: min(max(a, b), c), ""),
        ("mov" + i, one, lambda a: a, ""),
        ("cndmask" + i, two + " mask", lambda a, b, c: b if c else a, ""),
        ("not" + i, one, operator.invert, ""),
        ("and" + i, two, operator.and_, ""),
        ("or" + i, two, operator.or_, ""),
        ("xor" + i, two, operator.xor, ""),
        ("xnor_b32", two, lambda a, b: ~(a ^ b), ""),
        ("lshlrev" + i, f"{t} u{min(n, 32)} {t}", lambda a, b: b << a % n, ""),
        ("(lshrrev|ashrrev)" + i, f"{t} u{min(n, 32)} {t}", lambda a, b: b >> a % n, ""),
        ("or3_b32", u3, lambda a, b, c: a | b | c, ""),
        ("xor3_b32", u3, lambda a, b, c: a ^ b ^ c, ""),
        ("and_or_b32", u3, lambda a, b, c: a & b | c, ""),
        ("add3_u32", u3, lambda *all: sum(all), ""),
        ("xad_u32", u3, lambda a, b, c: (a ^ b) + c, ""),
        ("lshl_or_b32", u3, lambda a, b, c: a << b % 32 | c, ""),
        ("lshl_add" + i, f"{t} {t} u32 {t}", lambda a, b, c: (a << b % (32 if n == 32 else 8)) + c, ""),
        ("add_lshl_u32", u3, lambda a, b, c: a + b << c % 32, ""),
        ("bfe_u32", u3, lambda a, b, c: (a >> b % 32) % (1 << c % 32), ""),
        ("bfe_i32", "i32 i32 u32 u32", lambda a, b, c: signed(a >> b % 32, c % 32) if c % 32 else 0, ""),
        ("bfi_b32", u3, lambda a, b, c: a & b | ~a & c, ""),
        ("bfm_b32", two, lambda a, b: (1 << a % 32) - 1 << b % 32, ""),
        ("bfrev_b32", one, lambda a: int(f"{a:032b}"[::-1], 2), ""),
        ("alignbit_b32", "u32 u32 u32 u16", lambda a, b, c: (a << 32 | b) >> c % 32, ""),
        ("alignbyte_b32", "u32 u32 u32 u16", lambda a, b, c: (a << 32 | b) >> c % 4 * 8, ""),
        ("perm_b32", u3, permuted, ""),
        ("bcnt_u32_b32", two, lambda a, b: a.bit_count() + b, ""),
        ("ffbh_u32|clz_i32_u32", "u32 u32", lambda a: first_one(f"{a:032b}"), ""),
        ("ffbh_i32|cls_i32", "u32 i32", lambda a: first_one(f"{max(a, ~a):032b}"), ""),
        ("ffbl_b32|ctz_i32_b32", "u32 u32", lambda a: first_one(f"{a:032b}"[::-1]), ""),
        ("mbcnt_lo_u32_b32", two + " lane", lambda a, b, lane: (a % (1 << lane)).bit_count() + b, ""),
        ("mbcnt_hi_u32_b32", two + " lane", lambda a, b, lane: ((a << 32) % (1 << lane)).bit_count() + b, ""),
        ("sat_pk_u8_i16", "u16 u32", lambda a: joined([saturated(it, "u8") for it in fields(a, 16, 2, True)], 8), ""),
        ("lerp_u8", u3, lambda *all: joined([(a + b + c % 2) // 2 for a, b, c in zip(*(fields(it, 8, 4) for it in all))], 8), ""),
        ("sad_u32", u3, lambda a, b, c: abs(a - b) + c, "clamp"),
        ("sad_u16", u3, lambda a, b, c: sum(abs(x - y) for x, y in zip(fields(a, 16, 2), fields(b, 16, 2))) + c, "clamp"),
        ("sad_u8", u3, lambda a, b, c: differences(a, b) + c, "clamp"),
        ("sad_hi_u8", u3, lambda a, b, c: (differences(a, b) << 16) + c, "clamp"),
        ("msad_u8", u3, lambda a, b, c: differences(a, b, True) + c, "clamp"),
        *(
            (name, f"u{4 * bits} u64 u32 u{4 * bits}", lambda a, b, c, bits=bits, m=name[0] == "m": joined([differences(a >> 8 * at, b, m) + it for at, it in enumerate(fields(c, bits, 4))], bits), "")
            for name, bits in [("qsad_pk_u16_u8", 16), ("mqsad_pk_u16_u8", 16), ("mqsad_u32_u8", 32)]
        ),
    ]


@cache
def meaning(name, target):
    """For a name without its `v_`."""
    types = re.findall(r"_((?:bf|fp|[bfiu])\d+)(?=_|$)", name) or ["b32"]
    if found := re.fullmatch(r"cmpx?_(?!class)(\w+)_(\w+)", name):
        return Meaning("mask", [found[2]] * 2, relation(found[1]), "")
    for pattern, kinds, function, notes in rules(types[0], types[-1], target):
        if re.fullmatch(pattern, name):
            result, *sources = kinds.split()
            return Meaning(result, sources, function, notes)
    return None
