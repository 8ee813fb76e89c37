"""Cases for loads, stores and atomics. s[40:41] points at the case's global memory, and s[44:47] describes it."""

import re

from floats import FORMATS, decode, encode, fused, ordered, signed, width
from meanings import fields, joined
from model import M0, MEMORY_BYTES, PRIVATE_BYTES, chance, dice, registers, word

SIZES = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16, "dwordx8": 32, "dwordx16": 64}


def read(memory, at, size):
    return int.from_bytes(memory[at : at + size], "little")


def write(memory, at, size, value):
    memory[at : at + size] = (value % (1 << 8 * size)).to_bytes(size, "little")


def size_of(name):
    """In bytes, and whether it is signed."""
    if found := re.search(r"_([us]?)(byte|short|dword(x\d+)?)", name):
        return SIZES[found[2]], found[1] == "s"
    found = re.search(r"_([biu])(\d+)", name)
    return int(found[2]) // 8, found[1] == "i"


def atomic(name):
    """Its kind of value, how many operands it has, and the new bits from the old and the operands."""
    stem, kind = re.fullmatch(r"(?:.*atomic|ds)_(\w+?)(?:_rtn)?(?:_(x2|b?[bfiu]\d+))?", name).groups()
    bits = 64 if kind and kind[-2:] in ("x2", "64") else 32
    letter = stem[0] if re.match("f|[su]m", stem) else (kind or "u")[0]
    stem, kind = re.sub("^(f|[su](?=m))", "", stem), kind if stem == "pk_add" else {"f": "f", "s": "i", "i": "i"}.get(letter, "u") + str(bits)

    def value(raw):
        return decode(raw, kind) if kind in FORMATS else signed(raw, bits) if kind[0] == "i" else raw

    def add(old, a):
        return encode(fused(value(old), 1, value(a)), kind) if kind in FORMATS else old + a

    def extreme(pick):
        return lambda old, a: encode(ordered(pick, value(old), value(a)), kind) if kind in FORMATS else pick(old, a, key=value)

    functions = {
        "swap|wrxchg.*|storexchg.*": lambda old, a: a,
        "cmpswap|cmpstore": lambda old, a, b: a if value(old) == value(b) else old,
        "cmpst": lambda old, a, b: b if value(old) == value(a) else old,
        "add": add,
        "pk_add": lambda old, a: joined(map(add, fields(old, 16, 2), fields(a, 16, 2)), 16),
        "sub": lambda old, a: old - a,
        "rsub": lambda old, a: a - old,
        "csub": lambda old, a: max(old - a, 0),
        "min": extreme(min),
        "max": extreme(max),
        "and": lambda old, a: old & a,
        "or": lambda old, a: old | a,
        "xor": lambda old, a: old ^ a,
        "mskor": lambda old, a, b: old & ~a | b,
        "inc": lambda old, a: old + 1 if old < a else 0,
        "dec": lambda old, a: old - 1 if 0 < old <= a else a,
        "wrap": lambda old, a, b: old - a if old >= a else old + b,
        "condxchg32": lambda old, a: joined([new - 2**31 if new >> 31 else it for it, new in zip(fields(old, 32, 2), fields(a, 32, 2))], 32),
    }
    function = next(it for pattern, it in functions.items() if re.fullmatch(pattern, stem))
    return kind, bits, function.__code__.co_argcount - 1, function


def number(kind):
    """No sum of these is a NaN, whose bits would be open."""
    while True:
        bits = word(kind)
        if kind not in FORMATS or all(abs(decode(it, kind)) < 1000 for it in fields(bits, width(kind), 2 if width(kind) == 16 else 1)):
            return bits


def transfer(wave, name, places, size, data=(0, 40), result=8):
    """Prepares for one address of each lane. `places` are memories and offsets, or `None` beyond a buffer."""
    if "atomic" in name or not re.search("load|read|store_|write", name.replace("cmpstore", "")):
        kind, bits, count, function = atomic(name)
        for lane, (memory, at) in ((lane, it) for lane, it in enumerate(places) if it):
            write(memory, at, size, number(kind))
            for row in data[:count]:
                wave.put(row, lane, dice.choice([number(kind), read(memory, at, size)]), bits)

        def run():
            for lane in wave.lanes():
                old = read(*places[lane], size) if places[lane] else 0
                if places[lane]:
                    write(*places[lane], size, function(old, *(wave.get(row, lane, bits) for row in data[:count])))
                if result is not None:
                    wave.put(result, lane, old, bits)

        return run
    first, bits = 16 * ("_hi" in name), 16 if "d16" in name else max(8 * size, 32)

    def run():
        for lane in wave.lanes():
            if re.search("store|write", name):
                if places[lane]:
                    write(*places[lane], size, wave.get(data[0], lane, 8 * size, first))
                continue
            value = read(*places[lane], size) if places[lane] else 0
            value = signed(value, 8 * size) if size_of(name)[1] else value
            if result == "lds":
                write(wave.lds, wave.s[M0] + 4 * lane, 4, value)
            else:
                wave.put(result, lane, value, bits, first)

    return run


def offsets(wave, size, end, is_atomic):
    """Also put in v4. Those of a store do not overlap, while an atomic's often meet."""
    slots = range(0, end - size + 1, size if is_atomic else 16)
    chosen = dice.choices(slots[:24], k=64) if is_atomic else [it + dice.choice([0, 0, dice.randint(0, 16 - size)]) for it in (dice.sample(slots, 64) if len(slots) >= 64 else dice.choices(slots, k=64))]
    for lane, at in enumerate(chosen):
        wave.put(4, lane, at)
    return chosen


def local(wave, name):
    if name in ("ds_append", "ds_consume"):
        wave.s[M0] = 16
        yield [f"{name} v8 offset:8"]
        old = read(wave.lds, 24, 4)
        write(wave.lds, 24, 4, old + len(wave.lanes()) * (1 if "append" in name else -1))
        for lane in wave.lanes():
            wave.put(8, lane, old)
        return
    is_load, is_store, is_pair = re.match("ds_(read|load)", name), re.match("ds_(write|store_)", name), re.search("[a-z]2(st64)?_|2addr", name.replace("xchg32", ""))
    size = size_of(name)[0] if is_load or is_store else atomic(name)[1] // 8
    count = 0 if is_load else 2 if is_pair else 1 if is_store else atomic(name)[2]
    bases, shifts = offsets(wave, size, 1024, not (is_load or is_store)), [8 * dice.randrange(4)]
    suffix = f"offset:{shifts[0]}"
    if is_pair:
        stride = size * (64 if re.search("st(ride)?64", name) else 1)
        shifts = [0, 1024 if stride > size else size]
        bases = [it // 16 * 16 for it in bases]
        for lane, at in enumerate(bases):
            wave.put(4, lane, at)
        suffix = f"offset1:{shifts[1] // stride}"
    if "addtid" in name:
        wave.s[M0] = 64
        bases = [64 + 4 * lane for lane in range(64)]
    returns = is_load or "rtn" in name
    runs = [transfer(wave, name, [(wave.lds, it + shift) for it in bases], size, (0, 40)[index:], 8 + index * size // 4 if returns else None) for index, shift in enumerate(shifts)]
    operands = [registers("v", 8, 8 * size * len(shifts))] * bool(returns) + ["v4"] * ("addtid" not in name) + [registers("v", row, 8 * size) for row in (0, 40)[:count]]
    yield [f"{name} {', '.join(operands)} {suffix}"]
    for run in runs:
        run()


def vector(wave, name):
    kind, is_atomic, is_load = name.split("_")[0], "atomic" in name, "load" in name
    size = atomic(name)[1] // 8 if is_atomic else size_of(name)[0]
    count, returns, to_lds = atomic(name)[2] if is_atomic else int(not is_load), is_load or (is_atomic and chance(0.7)), "_lds_" in name
    shift = 0 if to_lds else 8 * dice.randint(0, 1)
    is_private = kind == "scratch" or (kind == "flat" and not is_atomic and chance(0.4))
    chosen = offsets(wave, size, PRIVATE_BYTES - 16 if is_private else 1024, is_atomic)
    places = [(wave.private[lane] if is_private else wave.memory, at + shift) for lane, at in enumerate(chosen)]
    data, result = registers("v", 0, 8 * size * max(count, 1)), registers("v", 8, 8 * size)
    pointers = [f"v_add_co_u32 v52, {registers('s', 50, wave.size)}, s40, v4", "v_mov_b32 v53, s41"]
    setup, address, base = [], "v4", ", s[40:41]"
    if kind == "scratch":
        base = ", off"
        if chance(0.4):
            places, wave.s[1] = [(memory, chosen[0] + shift) for memory, _ in places], chosen[0]
            address, base = "off", ", s1"
    elif kind == "flat":
        # The lanes whose bit is set in s[2:3] go to another space.
        aperture = "src_private_base" if is_private else "src_shared_base"
        choice = registers("s", 2, wave.size)
        setup = [*pointers, f"s_mov_b64 s[52:53], {aperture}", "v_mov_b32 v54, s53", f"v_cndmask_b32 v52, v52, v4, {choice}", f"v_cndmask_b32 v53, v53, v54, {choice}"]
        for lane, at in enumerate(chosen):
            is_other = wave.mask(2) >> lane & 1
            if is_private and not is_other:
                wave.put(4, lane, at := at + 16 * lane)
            places[lane] = (wave.memory if not is_other else wave.private[lane] if is_private else wave.lds, at + shift)
        address, base = "v[52:53]", ""
    elif "addtid" in name:
        address, places = None, [(wave.memory, 4 * lane + shift) for lane in range(64)]
    elif kind == "global" and chance(0.5):
        setup, address, base = pointers, "v[52:53]", ", off"
    policy = (" sc0" if wave.target == "gfx942" else " glc") * bool(is_atomic and returns)
    wave.s[M0] = 128 if to_lds else wave.s[M0]
    operands = [result] * (returns and not to_lds) + [address] * bool(address) + [data] * bool(count)
    line = f"{name} {', '.join(operands)}{base} offset:{shift}{policy}"
    if kind == "buffer":
        is_indexed, records, wave.s[1] = chance(0.5), 40, 32
        for lane, at in enumerate(chosen):
            wave.put(5, lane, at % 16 % (17 - size))
            wave.put(4, lane, at // 16 if is_indexed else at // 16 * 16)
            places[lane] = (wave.memory, at // 16 * 16 + wave.get(5, lane) * is_indexed + 32) if at // 16 < records else None
        setup = [f"s_mov_b32 s46, {records if is_indexed else 16 * records}"]
        setup += ["s_bitset1_b32 s45, 20", "s_mov_b32 s47, 0"] * is_indexed
        line = f"{name} {result if is_load else data}, {'v[4:5]' if is_indexed else 'v4'}, s[44:47], s1 {'idxen ' * is_indexed}offen{policy}"
    result_row = "lds" if to_lds else None if not returns else 0 if kind == "buffer" and is_atomic else 8
    run = transfer(wave, name, places, size, (0, size // 4), result_row)
    yield [*setup, line]
    run()


def uniform(wave, name):
    is_atomic, at = "atomic" in name, 8 * dice.randrange(MEMORY_BYTES // 16)
    kind, bits, count, function = atomic(name) if is_atomic else ("u32", 8 * size_of(name)[0], 1, None)
    wave.s[1], returns = at, chance(0.5)
    if count == 2 and chance(0.5):
        wave.set_scalar(16 + bits // 32, read(wave.memory, at, bits // 8), bits)
    base = "s[44:47]" if "buffer" in name else "s[40:41]"
    yield [f"{name} {registers('s', 16, bits * count)}, {base}, {dice.choice([at, 's1'])}" + " glc" * returns]
    old = read(wave.memory, at, bits // 8)
    operands = fields(joined(wave.s[16:32], 32), bits, count)
    if "load" not in name:
        write(wave.memory, at, bits // 8, function(old, *operands) if is_atomic else operands[0])
    if "load" in name or (is_atomic and returns):
        wave.set_scalar(16, old, bits)


CASES = [
    (r"ds_(?!nop).*", local),
    (r"(flat|global|scratch|buffer)_(load|store|atomic).*", vector),
    (r"s_(buffer_)?(load|store|atomic).*", uniform),
]
