"""Cases for matrix instructions. Their elements are small whole numbers, so no order of the sums matters."""

import re

from floats import FORMATS, byte_of, byte_value, decode, encode, signed
from model import EXEC, chance, dice, registers

ROWS = (0, 40, 8)


def bits_of(kind):
    return int(re.sub(r"\D", "", kind))


def fill(wave, row, count, kind):
    bits = bits_of(kind)
    kind = kind.replace("xf32", "f32")
    codes = [encode(it, kind) if kind in FORMATS else byte_of(it, kind) if "f" in kind else it for it in range(-3, 4)]
    for lane in range(64 if "f" in kind else 0):
        wave.put(row, lane, sum(dice.choice(codes) << at for at in range(0, 32 * count, bits)), 32 * count)


def element(wave, row, lane, index, kind, is_signed=True):
    bits, kind = bits_of(kind), kind.replace("xf32", "f32")
    raw = wave.get(row + index * bits // 32, lane, bits, index * bits % 32)
    return decode(raw, kind) if kind in FORMATS else byte_value(raw, kind) if "f" in kind else signed(raw, bits) if is_signed else raw


def write(wave, sums, kind):
    for (lane, index), value in sums.items():
        bits = bits_of(kind)
        wave.put(8 + index * bits // 32, lane, encode(value, kind) if kind in FORMATS else value, bits, index * bits % 32)
        wave.loose += [(8 + index * bits // 32, lane, index * bits % 32, kind, 0.5)] * (value == 0 and kind in FORMATS)


def cdna(wave, name):
    unit, result, size, length, types = re.fullmatch(r"v_(\w+?)_(.\d\d)_(\d+)x\d+x(\d+)_?(?:\d+b_)?(\w+?)(?:_1k)?", name).groups()
    size, length, kinds, is_sparse = int(size), int(length), (types.split("_") * 2)[:2], unit == "smfmac"
    # A lane holds so many elements along the sum, of A if that is dense.
    run = {"f64": 1, "f32": 1, "xf32": 2, "i8": 8 if wave.target == "gfx942" and length * size == 512 else 4, "fp8": 8, "bf8": 8}.get(kinds[0], 4)
    run = length * size // 64 if is_sparse else 2 if name.endswith("bf16") and wave.target == "gfx90a" else run
    blocks = 64 * run // (length * size)
    counts = [run * bits_of(kinds[0]) // (64 if is_sparse else 32), run * bits_of(kinds[1]) // 32, blocks * size * size * bits_of(result) // 2048]
    for row, count, kind in zip(ROWS, counts, [*kinds, result]):
        fill(wave, row, count, kind)
    group = dice.randint(0, blocks.bit_length() - 1) if result != "f64" else 0
    chosen, pattern = dice.randrange(32 // run if is_sparse else 1 << group), dice.randrange(8) * (not is_sparse and chance(0.5))
    pattern *= result != "f64" or wave.target == "gfx942"
    if is_sparse:
        for lane in range(64):
            wave.put(4, lane, sum(dice.choice([4, 8, 12, 9, 13, 14]) << at for at in range(0, 32, 4)))
    a, b, d = (registers("v", row, 32 * count) for row, count in zip(ROWS, counts))
    constant = not is_sparse and chance(0.3) and not (result == "f64" and pattern & 4)
    modifier = f"neg:{[pattern >> bit & 1 for bit in range(3)]}" if result == "f64" else f"blgp:{pattern}"
    yield [f"{name} {d}, {a}, {b}, {'v4' if is_sparse else 0 if constant else d} {f'cbsz:{group} ' * bool(group)}{f'abid:{chosen} ' * bool(chosen)}{modifier * bool(pattern)}"]

    signs = [(-1) ** (pattern >> bit & 1 & (result == "f64")) for bit in range(3)]
    quarters = [[0, 1, 2, 3], [0, 1, 0, 1], [2, 3, 2, 3], [1, 2, 3, 0], [0] * 4, [1] * 4, [2] * 4, [3] * 4][pattern * (result != "f64")]
    first, second = {}, {}
    for lane in range(64):
        outer, block, start = lane % size, lane // size % blocks, lane // (size * blocks) * run
        for index in range(run):
            second[block, start + index, outer] = signs[1] * element(wave, 40, 16 * quarters[lane // 16] + lane % 16, index, kinds[1])
        for index in range(run // 2 if is_sparse else run):
            along = index // 2 * 4 + wave.get(4, lane, 2, chosen * run + 2 * index) if is_sparse else index
            first[block, outer, start + along] = signs[0] * element(wave, 0, lane, index, kinds[0])
    sums = {}
    for lane in range(64):
        for index in range(blocks * size * size // 64):
            if result == "f64":
                block, i = (lane // 4 % 4, lane // 16) if size == 4 else (0, 4 * index + lane // 16)
            elif size == 4:
                block, i = lane // 4, index
            else:
                block, within = divmod(index, size * size // 64)
                i = within // 4 * (256 // size) + lane // size * 4 + within % 4
            shared = block if is_sparse else block - block % (1 << group) + chosen
            products = (first.get((shared, i, k), 0) * second[block, k, lane % size] for k in range(length))
            sums[lane, index] = sum(products) + (0 if constant else signs[2] * element(wave, 8, lane, index, result))
    write(wave, sums, result)


def rdna(wave, name):
    result, kind = name.split("_")[2::2]
    signs, half, count = [dice.getrandbits(1), dice.getrandbits(1), 0], dice.getrandbits(1) * (bits_of(result) == 16), 256 // wave.size
    wave.set_mask(EXEC, -1)
    for row, rows, own in zip(ROWS, [bits_of(kind) // 2] * 2 + [count], [kind, kind, result]):
        fill(wave, row, rows, own)
        for lane in range(16, 64 if row != 8 else 0):
            wave.put(row, lane, wave.get(row, lane % 16, 32 * rows), 32 * rows)
    a, b, d = registers("v", 0, 16 * bits_of(kind)), registers("v", 40, 16 * bits_of(kind)), registers("v", 8, 32 * count)
    yield [f"{name} {d}, {a}, {b}, {d} {'op_sel:[0,0,1]' * half} neg_lo:{signs} {f'neg_hi:{signs}' * ('f' in kind)}"]
    first, second = ([[element(wave, row, lane, k, kind, sign) * (-1) ** (sign and "f" in kind) for k in range(16)] for lane in range(16)] for row, sign in zip(ROWS, signs[:2]))
    sums = {}
    for i in range(16):
        for j in range(16):
            lane, index = (16 * i + j) % wave.size, (16 * i + j) // wave.size * (32 // bits_of(result)) + half
            sums[lane, index] = element(wave, 8, lane, index, result) + sum(x * y for x, y in zip(first[i], second[j]))
    write(wave, sums, result)


CASES = [(r"v_s?mfmac?_.*", cdna), (r"v_wmma_.*", rdna)]
