"""Floats of any format, by exact fractions."""

import math
from fractions import Fraction

# The bits of the exponent and of the mantissa.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
NEAREST, UP, DOWN, TOWARD_ZERO = range(4)


def width(kind):
    return int(kind.lstrip("bfiu"))


def signed(value, bits):
    return (value & (1 << bits) - 1) - ((value >> bits - 1 & 1) << bits)


def decode(bits, kind, flushes=False):
    exponents, mantissas = FORMATS[kind]
    exponent, mantissa = bits >> mantissas & (1 << exponents) - 1, bits & (1 << mantissas) - 1
    if exponent == (1 << exponents) - 1:
        value = math.nan if mantissa else math.inf
    elif exponent == 0 and flushes:
        value = 0.0
    else:
        whole = mantissa + (bool(exponent) << mantissas)
        value = math.ldexp(whole, max(exponent, 1) - (1 << exponents - 1) + 1 - mantissas)
    return -value if bits >> exponents + mantissas & 1 else value


def encode(value, kind, direction=NEAREST, flushes=False):
    exponents, mantissas = FORMATS[kind]
    infinity = (1 << exponents) - 1 << mantissas
    if value != value:
        return infinity | 1 << mantissas - 1
    is_negative = value < 0 or (value == 0 and math.copysign(1, value) < 0)
    if abs(value) == math.inf or value == 0:
        return is_negative << exponents + mantissas | (infinity if value else 0)
    top, bottom = abs(value).as_integer_ratio()
    power = top.bit_length() - bottom.bit_length()
    power -= (top << max(-power, 0)) < (bottom << max(power, 0))
    least = 2 - (1 << exponents - 1)
    shift = mantissas - max(power, least)
    bottom <<= max(-shift, 0)
    steps, rest = divmod(top << max(shift, 0), bottom)
    is_away = direction == (DOWN if is_negative else UP)
    steps += 2 * rest + steps % 2 > bottom if direction == NEAREST else is_away and rest > 0
    bits = min((max(power, least) - least << mantissas) + steps, infinity - (direction != NEAREST and not is_away))
    return is_negative << exponents + mantissas | (0 if flushes and bits >> mantissas == 0 else bits)


def rounded(value, kind, flushes=False):
    return decode(encode(value, kind), kind, flushes)


class Cancelled(float):
    """A zero from a sum of opposites, whose sign goes by the rounding."""


def fused(a, b, c=None):
    """a × b + c, exactly."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + (c or 0)
    if c is not None and not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c or 0)
    sign = math.copysign(1, a) * math.copysign(1, b)
    return exact or (0.0 * sign if c is None or math.copysign(1, c) == sign else Cancelled())


def quotient(a, b):
    if b == 0:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def ordered(pick, *values):
    """The least or the greatest, with -0 below 0 and no NaN if there is a number."""
    return pick((it for it in values if it == it), key=lambda it: (it, math.copysign(1, it)), default=math.nan)


def byte_value(bits, kind):
    """CDNA 3's fp8 and bf8."""
    mantissas, bias = (3, 8) if kind == "fp8" else (2, 16)
    exponent, mantissa = divmod(bits & 127, 1 << mantissas)
    value = (bool(exponent) + mantissa / 2**mantissas) * 2.0 ** (max(exponent, 1) - bias)
    return math.nan if bits & 255 == 128 else -value if bits & 128 else value


def byte_of(value, kind, noise=None):
    """By a search among all of them. One more step than the largest is the NaN."""
    steps = [byte_value(code, kind) for code in range(128)]
    steps.append(2 * steps[-1] - steps[-2])
    if not abs(value) < steps[-1]:
        return 128
    code = max(code for code in range(128) if steps[code] <= abs(value))
    part = (Fraction(abs(value)) - Fraction(steps[code])) / Fraction(steps[code + 1] - steps[code])
    lost = 20 if kind == "fp8" else 21
    code += (2 * part, code % 2) > (1, 0) if noise is None else part + Fraction(noise >> 32 - lost, 1 << lost) >= 1
    return code | 128 * (value < 0 and code > 0)
