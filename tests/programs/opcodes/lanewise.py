"""Cases for lanewise instructions, in random encodings and with random modifiers.

A case is a generator: it prepares the wave, yields lines of assembly, and then does to the wave what they should.
"""

import re

from floats import DOWN, FORMATS, Cancelled, decode, encode, fused, quotient, rounded, signed, width
from lanes import route
from meanings import fields, meaning, saturated
from model import EXEC, MODE, VCC, chance, dice, registers, word

SELECTS = {"BYTE_0": (0, 8), "BYTE_1": (8, 8), "BYTE_2": (16, 8), "BYTE_3": (24, 8), "WORD_0": (0, 16), "WORD_1": (16, 16), "DWORD": (0, 32)}
ADDS_TO_ITSELF = re.compile(r"mac_|dot\d(c|acc)|accum")
PAIRS = {"halves": ("f16", 32), "singles": ("f32", 64)}


def stored(kind):
    """The kind of the values that fill an operand, and its bits."""
    if kind.startswith("two_"):
        return kind[4:], 32
    if kind in PAIRS:
        return PAIRS[kind]
    return kind.replace("bits", "f"), width(kind.replace("bits", "f"))


def flushes(wave, kind, side, notes=""):
    return (kind == "f32" and "flush" in notes) or (kind != "bf16" and not wave.s[MODE] >> (4 if kind == "f32" else 6) + side & 1)


def value_of(wave, bits, kind, notes=""):
    if kind in FORMATS:
        return decode(bits % (1 << width(kind)), kind, flushes(wave, kind, 0, notes))
    return signed(bits, width(kind)) if kind[0] == "i" else bits % (1 << stored(kind)[1])


def bits_of(wave, value, kind, what, clamps=False, scale=1):
    if kind not in FORMATS:
        return (saturated(value, kind) if clamps else value) % (1 << stored(kind)[1])
    direction = wave.s[MODE] >> (2 if {"f16", "f64"} & {kind, *what.sources} else 0) & 3
    if isinstance(value, Cancelled):
        value = -0.0 if direction == DOWN else 0.0
    if scale != 1:
        value = (float(value) if kind == "f16" else rounded(value, kind)) * scale
    if clamps:
        value = min(value, 1) if value > 0 else 0
    return encode(value, kind, direction, flushes(wave, kind, 1, what.notes))


def operand(wave, index, kind, may_be_scalar):
    """Its text, and its bits for a lane. Vectors are at v0, v4 and v40."""
    values, bits = stored(kind)
    row, place = [0, 4, 40][index], dice.choice("vvvvsicl" if may_be_scalar else "v")
    if place == "s":
        value = word(values)
        wave.set_scalar(4 * index, value, bits)
        return registers("s", 4 * index, bits), lambda lane: value
    if place == "i":
        number = dice.randint(-16, 64)
        return str(number), lambda lane: number % (1 << max(bits, 32))
    if place == "c" and values in FORMATS and width(values) == bits:
        number = dice.choice([0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0])
        return str(number), lambda lane: encode(number, values)
    if place == "l" and bits <= 64:
        literal = dice.randrange(0x100, 0x7000) << (bits > 16) * 16 | 0x111
        return hex(literal), lambda lane: literal << 32 if values == "f64" else literal
    for part in range(0, bits, max(width(values), 32)):
        wave.fill(row + part // 32, values)
    before = [wave.get(row, lane, max(bits, 32)) for lane in range(64)]
    return registers("v", row, bits), before.__getitem__


def choose_mode(wave, what):
    if chance(0.3):
        wave.s[MODE] ^= dice.getrandbits(4) << 4
    if "directed" in what.notes and chance(0.4):
        wave.s[MODE] |= dice.getrandbits(4)


def plain(wave, name):
    what = meaning(name[2:], wave.target)
    if what is None:
        return
    form = dice.choice(["_e32", "_e64", "_e64", "", "_sdwa", "_dpp", "_e64_dpp"])
    is_long, has_halves = "_e64" in form, wave.target == "gfx1100"
    choose_mode(wave, what)
    texts, readers, tail, highs = [], [], [], []
    lanes, source_lane = wave.lanes(), lambda lane: lane
    if "dpp" in form:
        control, lanes, source_lane = route(wave)
    for index, kind in enumerate(what.sources):
        if kind == "lane":
            readers.append(lambda lane: lane)
            continue
        if kind == "mask":
            mask = wave.mask(16 if is_long else VCC)
            texts.append(registers("s", 16, wave.size) if is_long else wave.vcc)
            readers.append(lambda lane, mask=mask: mask >> lane & 1)
            continue
        values, bits = stored(kind)
        is_literal = name.endswith(("mk_f16", "mk_f32")[: 2 * (index == 1)]) or ("ak_" in name and index == 2)
        is_sum = index == 2 and bool(ADDS_TO_ITSELF.search(name))
        text, read = operand(wave, index, kind, "dpp" not in form and not is_sum and "qsad" not in name)
        first, count, extends, cleared, flipped = 0, max(bits, 32), False, 0, 0
        if is_literal:
            literal = word(values) % (1 << bits)
            text, read = hex(literal), lambda lane, literal=literal: literal
        elif is_sum:
            wave.fill(8, values)
            read = [wave.get(8, lane, count) for lane in range(64)].__getitem__
        elif form == "_sdwa":
            select = dice.choice(list(SELECTS) if kind[0] in "iub" and "8" not in name[-1] else ["WORD_0", "WORD_1"] if bits == 16 or "8" in name[-1] else ["DWORD"])
            (first, count), extends = SELECTS[select], values not in FORMATS and chance(0.4)
            text = f"sext({text})" if extends else text
            tail.append(f"src{index}_sel:{select}")
        elif bits == 16 and text[0] == "v" and (has_halves or is_long):
            first = 16 * chance(0.4)
            text += ".lh"[::2 if first else 1][:2] if has_halves else ""
        if values in FORMATS and kind[:3] != "two" and form in ("_e64", "_sdwa", "_dpp") and text[0] in "vs" and not is_sum and chance(0.4):
            cleared, flipped = (dice.getrandbits(1) << bits - 1 for _ in range(2))
            text = "-" * bool(flipped) + (f"|{text}|" if cleared else text)
        highs.append(first // 16 if form != "_sdwa" else 0)
        texts += [] if is_sum else [text]

        def reader(lane, index=index, kind=kind, read=read, how=(first, count, extends, cleared, flipped)):
            first, count, extends, cleared, flipped = how
            lane = source_lane(lane) if index == 0 else lane
            bits = (0 if lane is None else read(lane)) >> first & (1 << count) - 1
            return value_of(wave, (signed(bits, count) if extends else bits) & ~cleared ^ flipped, kind, what.notes)

        readers.append(reader)

    clamps = form in ("_e64", "_sdwa") and (what.result in FORMATS or "clamp" in what.notes) and chance(0.3)
    scale = dice.choice([2, 4, 0.5]) if form == "_e64" and what.result in FORMATS and wave.s[MODE] % 16 == 0 and chance(0.15) else 1
    wave.s[MODE] &= ~0x2F0 if scale != 1 else -1
    modifiers = ["clamp"] * clamps + [{2: "mul:2", 4: "mul:4", 0.5: "div:2"}[scale]] if scale != 1 else ["clamp"] * clamps
    flags = 18 if is_long or (form == "_sdwa" and what.result == "mask" and chance(0.5)) else VCC
    flags = None if "cmpx" in name and not wave.is_cdna else flags
    results = [registers("s", 18, wave.size) if flags == 18 else wave.vcc] * bool(flags and (what.result == "mask" or "carry" in what.notes))
    bits = 0 if what.result == "mask" else stored(what.result)[1]
    first, count, rest = 0, bits, "UNUSED_PRESERVE"
    if bits and form == "_sdwa" and name[-1] != "8":
        select, rest = dice.choice(list(SELECTS)), dice.choice(["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"])
        select, rest = (dice.choice(["DWORD", "WORD_1"][: 1 + (bits == 16)]), rest.replace("SEXT", "PAD")) if what.result in (*FORMATS, *PAIRS) else (select, rest)
        first, count = SELECTS[select]
        tail[:0] = [f"dst_sel:{select}", f"dst_unused:{rest}"]
    elif bits in (8, 16):
        # Of CDNA's, only those that were new in it keep the other half.
        keeps = not wave.is_cdna or re.match(r"v_((min|max|med)3_|(mad|fma|div_fixup)_.16|(add|sub)_i16|cvt_(pk|sr)_)", name)
        first = bits * dice.randrange(32 // bits) if keeps and (has_halves or is_long) and "mac" not in name else 0
        rest = "UNUSED_PRESERVE" if keeps else "UNUSED_PAD"
    if bits:
        results.insert(0, registers("v", 8, bits) + (".h" if first else ".l") * (bits == 16 and has_halves))
    if not has_halves and form != "_sdwa" and (first or any(highs)):
        modifiers.insert(0, f"op_sel:{highs + ([first // 8 % 2, first // 16] if bits == 8 else [first // 16])}")
    yield [f"{name}{form} {', '.join(results + texts)} {' '.join(modifiers + tail)} {control if 'dpp' in form else ''}"]

    values, mask = {lane: what.function(*(read(lane) for read in readers)) for lane in lanes}, 0
    for lane, value in values.items():
        if what.result == "mask" or "carry" in what.notes:
            mask |= (value >> bits & 1) << lane
        if bits:
            value = bits_of(wave, value, what.result, what, clamps, scale)
            if rest != "UNUSED_PRESERVE":
                wave.put(8, lane, -(value >> count - 1 & 1) << first if rest == "UNUSED_SEXT" else 0)
            wave.put(8, lane, value, count, first)
            kind = stored(what.result)[0]
            if kind in FORMATS:
                wave.loose += [(8, lane, first + at, kind, int("near" in what.notes)) for at in range(0, bits, width(kind))]
    for place in [flags] * bool(results and results[-1][0:2] != "v8" and results[-1][:2] != "v[") + [EXEC] * ("cmpx" in name):
        wave.set_mask(place, mask)


def flags_text(**lists):
    return " ".join(f"{name}:{values}" for name, values in lists.items())


def packed(wave, name):
    what = meaning(name[5:], wave.target)
    bits, count, is_short = width(what.result), max(len(what.sources), 2), "fmac" in name
    choose_mode(wave, what)
    texts, readers = zip(*(operand(wave, index, f"two_{what.result}" if bits == 16 else "u64", bits == 16 and not is_short) for index in range(count)))
    for row in (0, 1, 4, 5, 40, 41) if bits == 32 else (8,):
        wave.fill(row, what.result)
    if bits == 32 or is_short:
        readers = [[wave.get(row, lane, 2 * bits) for lane in range(64)].__getitem__ for row in (0, 4, 8 if is_short else 40)[:count]]
    selects, negations = ([[dice.getrandbits(1) for _ in range(count)] for _ in range(2)] for _ in range(2))
    negations = negations if what.result in FORMATS and not is_short else [[0] * count] * 2
    clamps = (what.result in FORMATS or "clamp" in what.notes) and not is_short and chance(0.3)
    if is_short:
        selects = [[0] * 3, [1] * 3]
        yield [f"{name} v8, v0, v4"]
    else:
        modifiers = flags_text(op_sel=selects[0], op_sel_hi=selects[1], **(dict(neg_lo=negations[0], neg_hi=negations[1]) if what.result in FORMATS else {}))
        yield [f"{name} {registers('v', 8, 2 * bits)}, {', '.join(texts)} {modifiers} {'clamp' * clamps}"]
    for lane in wave.lanes():
        for half in range(2):
            picks = [(half, selects[0][half])] if "mov" in name else enumerate(selects[half])
            values = [fields(readers[index](lane), bits, 2)[pick] ^ negations[half][index] << bits - 1 for index, pick in picks]
            result = what.function(*(value_of(wave, it, kind) for it, kind in zip(values, what.sources)))
            wave.put(8, lane, bits_of(wave, result, what.result, what, clamps), bits, half * bits)
            wave.loose += [(8, lane, half * bits, what.result, 0)] * (what.result in FORMATS)


def mixed(wave, name):
    what, result = meaning("fma_f32", wave.target), name[-3:]
    are_halves, highs, signs = ([dice.getrandbits(1) for _ in range(3)] for _ in range(3))
    kinds = ["f16" if it else "f32" for it in are_halves]
    texts, readers = zip(*(operand(wave, index, kind, False) for index, kind in enumerate(kinds)))
    yield [f"{name} v8, {', '.join('-' * sign + text for sign, text in zip(signs, texts))} {flags_text(op_sel=highs, op_sel_hi=are_halves)}"]
    for lane in wave.lanes():
        values = [decode(read(lane) >> 16 * (high & half) & (1 << width(kind)) - 1, kind) * (-1) ** sign for read, high, half, kind, sign in zip(readers, highs, are_halves, kinds, signs)]
        single = decode(bits_of(wave, fused(*values), "f32", what), "f32")
        wave.put(8, lane, encode(single, result), width(result), 16 * ("mixhi" in name))
        wave.loose.append((8, lane, 16 * ("mixhi" in name), result, 0))


def mixed_signs(wave, name):
    bits, signs, clamps = int(name[-1]), [dice.getrandbits(1), dice.getrandbits(1), 0], chance(0.5)
    wave.fill(40, "i32")
    yield [f"{name} v8, v0, v4, v40 neg_lo:{signs} {'clamp' * clamps}"]
    for lane in wave.lanes():
        a, b = (fields(wave.get(row, lane), bits, 32 // bits, sign) for row, sign in zip((0, 4), signs))
        total = signed(wave.get(40, lane), 32) + sum(x * y for x, y in zip(a, b))
        wave.put(8, lane, saturated(total, "i32") if clamps else total)


def dual(wave, name):
    """Paired with a move that reads its destination, which has to give the old value."""
    what, rows = meaning(name[7:], wave.target), [0, 4, 8]
    for row, kind in zip(rows, what.sources):
        wave.fill(row, stored(kind)[0]) if kind != "mask" else None
    literal, texts = 0x40490FDB, ["v0", "v4"][: len(what.sources)]
    if "ak_" in name or "mk_" in name:
        rows[2:], at = [], 2 if "ak_" in name else 1
        rows.insert(at, None)
        texts.insert(at, hex(literal))
    own, other = f"{name} v8, {', '.join(texts)}", "v_dual_mov_b32 v11, v9"
    yield [f"{own} :: {other}" if chance(0.5) else f"{other} :: {own}"]
    for lane in wave.lanes():
        values = [wave.mask(VCC) >> lane & 1 if kind == "mask" else value_of(wave, literal if row is None else wave.get(row, lane), kind, what.notes) for row, kind in zip(rows, what.sources)]
        wave.put(11, lane, wave.get(9, lane))
        wave.put(8, lane, bits_of(wave, what.function(*values), what.result, what))
        wave.loose += [(8, lane, 0, "f32", int("near" in what.notes))] * (what.result == "f32")


def division(wave, name):
    """These have no meaning but as steps of a correctly rounded division."""
    t = name[-3:]
    above, below, d, n, r, e, q, result = (registers("v", row, width(t)) for row in (0, 4, 52, 54, 56, 58, 60, 8))
    wave.fill(0, t)
    wave.fill(4, t)
    refine = [f"v_fma_{t} {e}, -{d}, {r}, 1.0", f"v_fma_{t} {r}, {e}, {r}, {r}"]
    remainder = f"v_fma_{t} {e}, -{d}, {q}, {n}"
    yield [
        f"v_div_scale_{t} {d}, {wave.vcc}, {below}, {below}, {above}",
        f"v_div_scale_{t} {n}, {wave.vcc}, {above}, {below}, {above}",
        f"v_rcp_{t} {r}, {d}",
        *refine * (1 if t == "f32" else 2),
        f"v_mul_{t} {q}, {n}, {r}",
        *[remainder, f"v_fma_{t} {q}, {e}, {r}, {q}"] * (t == "f32"),
        remainder,
        f"v_div_fmas_{t} {q}, {e}, {r}, {q}",
        f"v_div_fixup_{t} {result}, {q}, {below}, {above}",
        f"s_mov_b{wave.size} {wave.vcc}, 0",
    ]
    wave.set_mask(VCC, 0)
    for lane in wave.lanes():
        wave.put(8, lane, encode(quotient(*(decode(wave.get(row, lane, width(t)), t) for row in (0, 4))), t), width(t))
        wave.loose.append((8, lane, 0, t, 0))


CASES = [
    (r"v_div_(scale|fmas|fixup)_f(32|64)", division),
    (r"v_dual_.*", dual),
    (r"v_dot._i32_iu.", mixed_signs),
    (r"v_fma_mix.*", mixed),
    (r"v_pk_.*", packed),
    (r"v_.*", plain),
]
