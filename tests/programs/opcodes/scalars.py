"""Cases for scalar instructions and for those that steer the wave."""

import re

from floats import signed
from meanings import first_one, relation
from model import EXEC, M0, MODE, SCC, VCC, chance, dice, registers, sample

LOGIC = {"and": "0001", "or": "0111", "xor": "0110", "nand": "1110", "nor": "1000", "xnor": "1001"}
LOGIC |= {"andn1": "0100", "andn2": "0010", "orn1": "1101", "orn2": "1011"}
LOGIC |= {"and_not0": "0100", "and_not1": "0010", "or_not0": "1101", "or_not1": "1011"}


def by_table(name, a, b):
    return sum(int(LOGIC[name][(a >> bit & 1) * 2 + (b >> bit & 1)]) << bit for bit in range(64))


def rules(n, is_signed, scc, old):
    """The widths of the result and of the sources, the result, and the new SCC if it is not to stay."""

    def binary(a):
        return f"{a % (1 << n):0{n}b}"

    def field(a, b):
        count = min(b >> 16 & 127, n)
        return (signed(a >> b % n, count) if count else 0) if is_signed else (a >> b % n) % (1 << count)

    def overflows(result, *_):
        return result != signed(result, 32) if is_signed else result != result % (1 << 32)

    def tested(result, *_):
        return result % (1 << n) != 0

    return [
        ("movk?", (n, n), lambda a: a, None),
        ("cmovk?", (n, n), lambda a: a if scc else old, None),
        ("cselect", (n, n, n), lambda a, b: a if scc else b, None),
        ("addk?", (n, n, n), lambda a, b: a + b, overflows),
        ("sub", (n, n, n), lambda a, b: a - b, overflows),
        ("addc", (n, n, n), lambda a, b: a + b + scc, overflows),
        ("subb", (n, n, n), lambda a, b: a - b - scc, overflows),
        *((f"lshl{by}_add", (n, n, n), lambda a, b, by=by: a * 2**by + b, overflows) for by in range(1, 5)),
        ("mulk?", (n, n, n), lambda a, b: a * b, None),
        ("mul_hi", (n, n, n), lambda a, b: a * b >> 32, None),
        ("min", (n, n, n), min, lambda _, a, b: a < b),
        ("max", (n, n, n), max, lambda _, a, b: a >= b),
        ("abs", (n, n), abs, tested),
        ("absdiff", (n, n, n), lambda a, b: abs(signed(a - b, 32)), tested),
        ("not", (n, n), lambda a: ~a, tested),
        *((name, (n, n, n), lambda a, b, name=name: by_table(name, a, b), tested) for name in LOGIC),
        ("lshl", (n, n, 32), lambda a, b: a << b % n, tested),
        ("lshr|ashr", (n, n, 32), lambda a, b: a >> b % n, tested),
        ("bfm", (n, 32, 32), lambda a, b: (1 << a % n) - 1 << b % n, None),
        ("bfe", (n, n, 32), field, tested),
        ("sext", (32, 32), lambda a: signed(a, n), None),
        *((f"pack_{'lh'[x]}{'lh'[y]}", (32, 32, 32), lambda a, b, x=x, y=y: a >> 16 * x & 0xFFFF | b >> 16 * y << 16, None) for x in (0, 1) for y in (0, 1)),
        ("brev", (n, n), lambda a: int(binary(a)[::-1], 2), None),
        *((f"bcnt{bit}", (32, n), lambda a, bit=bit: binary(a).count(bit), tested) for bit in "01"),
        ("ff0", (32, n), lambda a: first_one(binary(~a)[::-1]), None),
        ("ff1|ctz", (32, n), lambda a: first_one(binary(a)[::-1]), None),
        ("flbit|clz|cls", (32, n), lambda a: first_one(binary(max(a, ~a))), None),
        ("bitset0", (n, 32), lambda a: old & ~(1 << a % n), None),
        ("bitset1", (n, 32), lambda a: old | 1 << a % n, None),
        ("bitreplicate", (64, 32), lambda a: int("".join(it * 2 for it in binary(a)), 2), None),
        ("quadmask", (n, n), lambda a: int(re.sub("[^0]", "1", f"{a:x}"), 2), tested),
        ("wqm", (n, n), lambda a: int(re.sub("[^0]", "f", f"{a:x}"), 16), tested),
        *((f"bitcmp{bit}", (0, n, 32), lambda a, b: 0, lambda _, a, b, bit=bit: a >> b % n & 1 == bit) for bit in (0, 1)),
        *((f"cmpk?_{name}", (0, n, n), lambda a, b: 0, lambda _, a, b, name=name: relation(name)(a, b)) for name in "eq lg lt le gt ge".split()),
    ]


def arithmetic(wave, name):
    stem, n, is_signed = re.sub(r"_[biu]\d+", "", name)[2:], int(re.search(r"\d+$", name)[0]), name.split("_")[-1][0] == "i"
    found = [it for it in rules(n, is_signed, wave.s[SCC], wave.scalar(8, max(n, 32))) if re.fullmatch(it[0], stem)]
    [(_, (result, *widths), function, condition)] = found
    texts, values = [registers("s", 8, result)] * bool(result), []
    for index, bits in enumerate(widths):
        value, text = values[0] % (1 << bits) if values and chance(0.2) else sample(f"u{bits}"), registers("s", 2 * index, bits)
        if stem == "bfe" and index == 1:
            value = dice.randrange(n + 2) << 16 | dice.getrandbits(8)
        if re.match("(c?mov|add|mul|cmp)k", stem):
            # The last source is in the instruction, and one before it is the destination.
            value, text = (wave.s[8], "s8") if index + 1 < len(widths) else (sample("u16"), None)
            texts = ["s8", hex(value)]
            value = value if text or not is_signed else signed(value, 16)
        else:
            if chance(0.3):
                value = dice.choice([dice.randint(-16, 64), dice.getrandbits(31)])
                text = str(value)
            wave.set_scalar(2 * index, value, bits)
            texts.append(text)
        values.append(signed(value, bits) if is_signed else value % (1 << bits))
    yield [f"{name} {', '.join(texts)}"]
    value = function(*values)
    if result:
        wave.set_scalar(8, value, result)
    if condition:
        wave.s[SCC] = condition(value, *values)


def masking(wave, name):
    logic, kind, n = re.fullmatch(r"s_(\w+)_(save|wr)exec_b(\d+)", name).groups()
    n = int(n)
    wave.set_scalar(0, dice.choice([0, -1, dice.getrandbits(64)]), n)
    yield [f"{name} {registers('s', 8, n)}, {registers('s', 0, n)}"]
    old = wave.scalar(EXEC, n)
    wave.set_scalar(EXEC, by_table(logic, wave.scalar(0, n), old), n)
    wave.set_scalar(8, old if kind == "save" else wave.scalar(EXEC, n), n)
    wave.s[SCC] = wave.scalar(EXEC, n) != 0


def relative(wave, name):
    n, source, target = int(name[-2:]), 2 * dice.randrange(4), 2 * dice.randrange(4)
    source, target = source * ("movreld" not in name), target * ("movrels_" not in name)
    wave.s[M0] = source | target << 16 if "_2_" in name else source + target
    yield [f"{name} {registers('s', 8, n)}, {registers('s', 0, n)}"]
    wave.set_scalar(8 + target, wave.scalar(source, n), n)


def branch(wave, name):
    wave.set_mask(VCC, dice.choice([0, 1 << wave.size - 1]))
    wave.set_mask(EXEC, dice.choice([0, 1 << wave.size - 1]))
    yield [f"{name} 1", "s_mov_b32 s8, 1"]
    taken = {"scc1": wave.s[SCC], "vccnz": wave.mask(VCC), "execnz": wave.mask(EXEC), "branch": True}
    taken |= {"scc0": not wave.s[SCC], "vccz": not wave.mask(VCC), "execz": not wave.mask(EXEC)}
    if not taken.get(name.split("_")[-1]):
        wave.s[8] = 1


def call(wave, name):
    """Goes to a function and back by each way, and notes the distances between the addresses."""
    yield [
        "s_getpc_b64 s[50:51]",
        "s_call_b64 s[52:53], 2",
        "s_sub_u32 s9, s54, s50",
        "s_setpc_b64 s[54:55]",
        "s_sub_u32 s8, s52, s50",
        "s_swappc_b64 s[54:55], s[52:53]",
    ]
    wave.s[8], wave.s[9], wave.s[SCC] = 4, 20, 0


def mode(wave, name):
    value, first, count = dice.getrandbits(4), dice.randrange(6), dice.randint(1, 4)
    first, count = {"s_round_mode": (0, 4), "s_denorm_mode": (4, 4)}.get(name, (first, count))
    wave.s[0], place = value, f"hwreg(HW_REG_MODE, {first}, {count})"
    lines = {"s_setreg_b32": f"{place}, s0", "s_setreg_imm32_b32": f"{place}, {value}", "s_getreg_b32": f"s8, {place}"}
    yield [f"{name} {lines.get(name, value)}"]
    if "get" in name:
        wave.s[8] = (wave.s[MODE] >> first) % (1 << count)
    else:
        wave.s[MODE] ^= (wave.s[MODE] ^ value << first) & (1 << count) - 1 << first


def clock(wave, name):
    """It only has to go forward."""
    read = [f"{name} {registers('s', first, 32 if '32' in name else 64)}" + ", sendmsg(MSG_RTN_GET_REALTIME)" * ("rtn" in name) for first in (50, 52)]
    yield [*read, "s_cmp_lt_u32 s50, s52"]
    wave.s[SCC] = 1


def idle(wave, name):
    """Leaves the wave as it is."""
    operands = ["", "0", "1", "null, 0", "s[40:41], 0", "7, s[40:41], 0", "7, s[44:47], 0", "sendmsg(MSG_INTERRUPT)"]
    yield [f"{name} {operands[-1] if name == 's_sendmsg' else dice.choice(operands[:-1])}"]


IDLE = "nop|wait.*|clause|delay_alu|.*prefetch.*|setprio|wakeup|version|..cperflevel|ttracedata.*|.cache.*|gl1_inv|atc_probe.*|sleep|barrier|sendmsg"
CASES = [
    (rf"s_({IDLE})|buffer_(gl._inv|inv|wb).*|ds_nop|v_(nop|pipeflush|clrexcp)", idle),
    (r"s_\w+exec_b\d+", masking),
    (r"s_movrel.*", relative),
    (r"s_c?branch.*", branch),
    (r"s_(getpc|setpc|swappc|call)_b64", call),
    (r"s_(.etreg.*|round_mode|denorm_mode)", mode),
    (r"s_(mem.*time|sendmsg_rtn.*)", clock),
    (r"s_.*\d", arithmetic),
]
