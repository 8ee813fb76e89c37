"""Cases for instructions that move values between lanes, and between registers by an index."""

from model import EXEC, M0, MODE, chance, dice


def route(wave):
    """A random control of DPP, the lanes that write, and where each reads. `None` reads 0."""
    on, n, picks = wave.lanes(), dice.randint(1, 15), [dice.randrange(8) for _ in range(8)]
    rows = [list(range(first, first + 16)) for first in range(0, 64, 16)]
    everyone, fetches_all = list(range(64)), not wave.is_cdna and chance(0.3)

    def each_row(change):
        return [lane for row in rows for lane in change(row)]

    controls = {
        f"quad_perm:{[it % 4 for it in picks[:4]]}": [lane // 4 * 4 + picks[lane % 4] % 4 for lane in everyone],
        f"row_shl:{n}": each_row(lambda row: row[n:] + [None] * n),
        f"row_shr:{n}": each_row(lambda row: [None] * n + row[:-n]),
        f"row_ror:{n}": each_row(lambda row: row[-n:] + row[:-n]),
        "row_mirror": each_row(reversed),
        "row_half_mirror": each_row(lambda row: row[7::-1] + row[:7:-1]),
        f"row_newbcast:{n}" if wave.is_cdna else f"row_share:{n}": each_row(lambda row: [row[n]] * 16),
    }
    if wave.is_cdna:
        controls |= {"wave_shl:1": everyone[1:] + [None], "wave_rol:1": everyone[1:] + [0]}
        controls |= {"wave_shr:1": [None] + everyone[:-1], "wave_ror:1": [63] + everyone[:-1]}
        controls |= {"row_bcast:15": [None] * 16 + [15] * 16 + [31] * 16 + [47] * 16, "row_bcast:31": [None] * 32 + [31] * 32}
    else:
        controls[f"row_xmask:{n}"] = [lane ^ n for lane in everyone]
        controls[f"dpp8:{picks}"] = [lane // 8 * 8 + picks[lane % 8] for lane in everyone]
    text, sources = dice.choice(list(controls.items()))
    sources = [it if fetches_all or it in on else None for it in sources]
    if not text.startswith("dpp8"):
        row_mask, bank_mask, zeros = dice.choice([15, dice.getrandbits(4)]), dice.choice([15, dice.getrandbits(4)]), chance(0.5)
        text += f" row_mask:{row_mask} bank_mask:{bank_mask}" + " bound_ctrl:1" * zeros
        on = [it for it in on if row_mask >> it // 16 & bank_mask >> it % 16 // 4 & 1 and (zeros or sources[it] is not None)]
    return text + " fi:1" * fetches_all, on, sources.__getitem__


def gather(wave, source_lane, reads_all=False, keeps=False):
    """v8 from v0. A lane that is off gives 0, or with `keeps` no write."""
    on = wave.lanes()
    for lane in on:
        if reads_all or source_lane(lane) in on:
            wave.put(8, lane, wave.get(0, source_lane(lane)))
        elif not keeps:
            wave.put(8, lane, 0)


def single(wave, name):
    wave.set_mask(EXEC, dice.choice([0, dice.getrandbits(64) << dice.randrange(64)]))
    lane = wave.s[1] % wave.size
    if "write" in name:
        wave.s[M0] = wave.s[1]
        yield [f"{name} v8, s2, m0"]
        wave.put(8, lane, wave.s[2])
    else:
        yield [f"{name} s8, v0" + ", s1" * ("first" not in name)]
        wave.s[8] = wave.get(0, min(wave.lanes(), default=0) if "first" in name else lane)


def permute_rows(wave, name):
    reads_all, zeros = dice.getrandbits(1), dice.getrandbits(1)
    yield [f"{name} v8, v0, s2, s3 op_sel:{[reads_all, zeros]}"]
    gather(wave, lambda lane: (lane // 16 ^ ("x" in name)) * 16 + (wave.scalar(2, 64) >> lane % 16 * 4) % 16, reads_all, not zeros)


def swap_halves(wave, name):
    yield [f"{name} v8, v0"]
    if wave.size == 64:
        gather(wave, lambda lane: (lane + 32) % 64, True)


def swizzle(wave, name):
    size, n, picks = 2 ** dice.randint(1, 4), dice.randrange(32), [dice.randrange(4) for _ in range(4)]
    text, source = dice.choice(
        [
            (f"QUAD_PERM,{','.join(map(str, picks))}", lambda lane: lane // 4 * 4 + picks[lane % 4]),
            (f"SWAP,{size}", lambda lane: lane + size if lane // size % 2 == 0 else lane - size),
            (f"REVERSE,{size}", lambda lane: lane // size * size + size - 1 - lane % size),
            (f"BROADCAST,{size},{n % size}", lambda lane: lane // size * size + n % size),
            (f"ROTATE,0,{n}", lambda lane: (lane + n) % 32),
            (f"ROTATE,1,{n}", lambda lane: (lane - n) % 32),
            ("FFT,0", lambda lane: int(f"{lane:05b}"[::-1], 2)),
        ]
    )
    yield [f"{name} v8, v0 offset:swizzle({text})"]
    gather(wave, lambda lane: lane // 32 * 32 + source(lane % 32))


def permute(wave, name):
    offset, reach = 4 * dice.randrange(9), 64 if wave.is_cdna else 32
    yield [f"{name} v8, v4, v0 offset:{offset}"]

    def other(lane):
        return lane // reach * reach + (wave.get(4, lane) + offset) // 4 % reach

    if "bpermute" in name:
        gather(wave, other)
    else:
        pushed = {other(lane): wave.get(0, lane) for lane in wave.lanes()}
        for lane in wave.lanes():
            wave.put(8, lane, pushed.get(lane, 0))


def move(wave, name):
    source, target = dice.randrange(4), dice.randrange(4)
    wave.s[M0] = source | target << 16 if "_2_" in name or "swap" in name else source
    source, target = {"v_movrels_b32": (source, 0), "v_movreld_b32": (0, source), "v_movrelsd_b32": (source, source)}.get(name, (source, target))
    source, target, bits = (source, 8 + target, 32) if "rel" in name else (0, 8, int(name[-2:]))
    yield [f"{name} v8.h, v0.l" if bits == 16 else f"{name} v8, v0"]
    for lane in wave.lanes():
        old = wave.get(target, lane, bits, 32 - bits)
        wave.put(target, lane, wave.get(source, lane, bits), bits, 32 - bits)
        if "swap" in name:
            wave.put(source, lane, old, bits)


def indexed(wave, name):
    wave.s[1], wave.s[2] = dice.randrange(4), dice.randrange(4)
    yield [
        "s_set_gpr_idx_on s1, gpr_idx(SRC0)",
        "v_xor_b32 v8, v0, v4",
        "s_set_gpr_idx_idx s2",
        "s_set_gpr_idx_mode gpr_idx(SRC1,DST)",
        "v_xor_b32 v12, v0, v4",
        "s_set_gpr_idx_off",
    ]
    wave.s[M0] = wave.s[M0] & ~0xF0FF | wave.s[2] | 0xA000
    assert wave.s[MODE] >> 27 == 0
    for lane in wave.lanes():
        wave.put(8, lane, wave.get(wave.s[1], lane) ^ wave.get(4, lane))
        wave.put(12 + wave.s[2], lane, wave.get(0, lane) ^ wave.get(4 + wave.s[2], lane))


def accumulators(wave, name):
    yield ["v_accvgpr_write_b32 a1, v0", "v_accvgpr_mov_b32 a4, a1", "v_accvgpr_read_b32 v8, a4"]
    gather(wave, lambda lane: lane)


CASES = [
    (r"v_(read|write|readfirst)lane_b32", single),
    (r"v_permlanex?16_b32", permute_rows),
    (r"v_permlane64_b32", swap_halves),
    (r"ds_swizzle_b32", swizzle),
    (r"ds_b?permute_b32", permute),
    (r"v_(movrel|swap).*", move),
    (r"s_set_gpr_idx.*", indexed),
    (r"v_accvgpr.*", accumulators),
]
