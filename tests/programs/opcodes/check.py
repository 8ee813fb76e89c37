"""Runs every opcode that hetscope simulates beside a model in Python: check.py TARGET WAVE_SIZE [SEED [PATTERN]].

The model shares no code with the simulator. It knows no encodings, since LLVM assembles the cases, and it
computes with exact fractions. Each case is one group of one wave, which loads a state, runs, and stores it.
"""

import json
import re
import subprocess
import sys
from array import array
from collections import Counter
from pathlib import Path

import lanes
import lanewise
import matrices
import memories
import scalars
from model import EXEC, M0, MEMORY_BYTES, MODE, PRIVATE_BYTES, ROWS, SCC, VCC, Wave, dice

KINDS = lanes.CASES + memories.CASES + scalars.CASES + matrices.CASES + lanewise.CASES
# They end a case, so the tests of the command see to them.
ENDING = {"s_endpgm", "s_trap"}
KEPT, CASE_BYTES = 4, 256
# A state is rows of 256 bytes: the vectors, the scalars, the private memory, the LDS and the global memory.
PRIVATE_ROW = ROWS + 1
LDS_ROW = PRIVATE_ROW + PRIVATE_BYTES // 4
MEMORY_ROW = LDS_ROW + MEMORY_BYTES // 256
STATE_BYTES = 256 * MEMORY_ROW + MEMORY_BYTES


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


def pack(wave):
    private = b"".join(it[at : at + 4] for at in range(0, PRIVATE_BYTES, 4) for it in wave.private)
    return wave.v.tobytes() + wave.s.tobytes() + private + wave.lds + wave.memory


def program(target, size, cases):
    is_new, has_own_scratch = target == "gfx1100", target in ("gfx942", "gfx1100")
    load, store = (f"global_{it}_{'b32' if is_new else 'dword'}" for it in ("load", "store"))
    places = {**{index: f"s{index}" for index in range(32)}, VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0"}
    places |= {EXEC: "s60", EXEC + 1: "s61", SCC: "s62", MODE: "s63"}

    def each_row(first, count, move):
        """Rows have 64 lanes, so a wave of 32 moves the LDS in two goes."""
        parts = [(row, half) for row in range(first, first + count) for half in range(64 // size if first == LDS_ROW else 1)]
        return [line for row, half in parts for line in [f"v_mov_b32 v49, {256 * row + 128 * half}", "v_or_b32 v49, v49, v48", *move(row, 256 * (row - first) + 128 * half)]]

    def scratch(verb):
        return f"scratch_{verb}_{'b32' if is_new else 'dword'}"

    fetch = f"{load} v50, v49, s[42:43]"
    setup = ["s_add_u32 s2, s2, s5", "s_addc_u32 s3, s3, 0"]
    setup += ["s_mov_b64 flat_scratch, s[2:3]"] if target == "gfx90a" else [f"s_setreg_b32 hwreg({20 + at}), s{2 + at}" for at in (0, 1)]
    start = [
        *([] if has_own_scratch else setup),
        f"s_mov_b32 s48, s{2 if has_own_scratch else 4}",
        f"s_load_{'b64' if is_new else 'dwordx2'} s[42:43], s[0:1], 0",
        f"s_mul_i32 s49, s48, {STATE_BYTES}",
        *["s_add_u32 s42, s42, s49", "s_addc_u32 s43, s43, 0", f"s_add_u32 s40, s42, {256 * MEMORY_ROW}", "s_addc_u32 s41, s43, 0"],
        *["s_mov_b64 s[44:45], s[40:41]", f"s_mov_b32 s46, {MEMORY_BYTES}", "s_mov_b32 s47, 0x30000000"],
        *["v_lshlrev_b32 v48, 2, v0", "v_mov_b32 v51, 0", f"s_mul_i32 s48, s48, {CASE_BYTES}"],
        *["s_getpc_b64 s[58:59]", "here: s_add_u32 s48, s48, cases - here", "s_add_u32 s58, s58, s48", "s_addc_u32 s59, s59, 0"],
        *each_row(0, ROWS, lambda row, _: [fetch, f"v_mov_b32 v{row}, v50"]),
        *each_row(PRIVATE_ROW, PRIVATE_BYTES // 4, lambda _, at: [fetch, f"{scratch('store')} v51, v50, off offset:{at // 64}"]),
        *each_row(LDS_ROW, MEMORY_BYTES // 256, lambda _, at: [fetch, f"ds_{'store' if is_new else 'write'}_b32 v48, v50 offset:{at}"]),
        *[line for at, name in places.items() for line in (f"v_mov_b32 v49, {256 * ROWS + 4 * at}", fetch, f"v_readfirstlane_b32 {name if at != M0 else 's49'}, v50")],
        *["s_mov_b32 m0, s49", "s_setreg_b32 hwreg(HW_REG_MODE), s63", "s_cmp_lg_u32 s62, 0", "s_mov_b64 exec, s[60:61]", "s_setpc_b64 s[58:59]"],
    ]
    keep = f"{store} v49, v50, s[42:43]"
    end = [
        *["end: s_cselect_b32 s62, 1, 0", "s_mov_b64 s[60:61], exec", "s_mov_b64 exec, -1", "s_getreg_b32 s63, hwreg(HW_REG_MODE)"],
        *[line for at, name in places.items() for line in (f"v_mov_b32 v49, {256 * ROWS + 4 * at}", f"v_mov_b32 v50, {name}", keep)],
        *each_row(0, ROWS, lambda row, _: [f"v_mov_b32 v50, v{row}", keep]),
        *each_row(PRIVATE_ROW, PRIVATE_BYTES // 4, lambda _, at: [f"{scratch('load')} v50, v51, off offset:{at // 64}", keep]),
        *each_row(LDS_ROW, MEMORY_BYTES // 256, lambda _, at: [f"ds_{'load' if is_new else 'read'}_b32 v50, v48 offset:{at}", keep]),
        "s_endpgm",
    ]
    # A branch does not reach from all cases to the end.
    start[:0] = ["s_getpc_b64 s[56:57]", "first: s_add_u32 s56, s56, end - first", "s_addc_u32 s57, s57, 0"]
    bodies = [line for index, lines in enumerate(cases) for line in (f".org cases + {CASE_BYTES * index}", *lines, "s_setpc_b64 s[56:57]")]
    settings = ["next_free_vgpr 72", "next_free_sgpr 64", "user_sgpr_kernarg_segment_ptr 1", f"group_segment_fixed_size {MEMORY_BYTES}", f"private_segment_fixed_size {PRIVATE_BYTES}"]
    settings += ["enable_private_segment 1"] if has_own_scratch else ["user_sgpr_flat_scratch_init 1", "system_sgpr_private_segment_wavefront_offset 1"]
    settings += ["accum_offset 64"] if target.startswith("gfx9") else [f"wavefront_size32 {int(size == 32)}"]
    kernel = {".name": "k", ".symbol": "k.kd", ".kernarg_segment_size": 8, ".kernarg_segment_align": 8, ".wavefront_size": size, ".max_flat_workgroup_size": size}
    kernel |= dict.fromkeys([".group_segment_fixed_size", ".private_segment_fixed_size", ".sgpr_count", ".vgpr_count"], 0)
    kernel[".args"] = [{".size": 8, ".offset": 0, ".value_kind": "global_buffer"}]
    metadata = json.dumps({"amdhsa.version": [1, 2], "amdhsa.kernels": [kernel]})
    lines = [".text", ".globl k", ".type k,@function", ".p2align 8", "k:", *start, *end, "cases:", *bodies, ".rodata", ".p2align 6", ".amdhsa_kernel k"]
    return "\n".join([*lines, *(f".amdhsa_{it}" for it in settings), ".end_amdhsa_kernel", ".amdgpu_metadata", "---", metadata, "...", ".end_amdgpu_metadata", ""])


def assemble(target, size, text):
    Path("k.s").write_text(text)
    features = [] if target.startswith("gfx9") else [f"-mattr=+wavefrontsize{size}"]
    return run("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", *features, "-filetype=obj", "--no-warn", "k.s", "-o", "k.o").stderr


def choose(target, size, names):
    """A few cases for each name, of those that the assembler takes."""
    chosen, counts = [], Counter()
    for _ in range(40):
        tried = []
        for name in (it for it in names if counts[it] < KEPT):
            make = next(make for pattern, make in KINDS if re.fullmatch(pattern, name))
            for _ in range(KEPT - counts[name] if make is not lanewise.plain else KEPT):
                wave = Wave(target, size)
                case = make(wave, name)
                if lines := next(case, None):
                    tried.append((name, lines, wave, case))
        owners = [index for index, it in enumerate(tried) for _ in it[1]]
        said = assemble(target, size, "".join(f"{line}\n" for it in tried for line in it[1]))
        refused = {owners[int(line) - 1] for line in re.findall(r"^k\.s:(\d+):\d+: error", said, re.MULTILINE)}
        for case in (it for index, it in enumerate(tried) if index not in refused):
            chosen.append(case)
            counts[case[0]] += 1
    untested = [name for name in names if not counts[name]]
    assert not untested, f"no case for {' '.join(untested)}"
    return chosen


def difference(before, wave, after):
    got = Wave(wave.target, wave.size)
    got.v = array("I", after[: 256 * ROWS])
    wave.tolerate(got)
    expected = pack(wave)
    if expected == after:
        return None
    before, expected, after = (array("I", it) for it in (before, expected, after))
    at = next(at for at, (a, b) in enumerate(zip(expected, after)) if a != b)
    sources = " ".join(f"v{row}={before[64 * row + at % 64]:x}" for row in (0, 1, 4, 5, 40, 41, 8))
    return f"row {at // 64}, lane {at % 64}: {after[at]:x} and not {expected[at]:x}, with {sources}, mode {before[64 * ROWS + MODE]:x}"


def main(target, size, seed="1", pattern=""):
    dice.seed(seed)
    size, listed = int(size), json.loads(run("hetscope", "sim", "--opcodes", "--gpu", target, "--json").stdout)["opcodes"]
    names = [it["name"] for it in listed if it["is_simulated"] and it["name"] not in ENDING and re.search(pattern, it["name"])]
    names = [name for name in names if size == 32 or "dual" not in name]
    cases = choose(target, size, names)
    states = [pack(wave) for _, _, wave, _ in cases]
    Path("states.bin").write_bytes(b"".join(states))
    Path("launch.toml").write_text(f'kernel = "k"\ngrid = {size * len(cases)}\ngroup = {size}\n[[arg]]\nname = "states"\ntype = "uint"\nfile = "states.bin"\n')
    said = assemble(target, size, program(target, size, [it[1] for it in cases])) + run("ld.lld-22", "-shared", "k.o", "-o", "k.co").stderr
    ran = run("hetscope", "sim", "k.co", "--launch", "launch.toml", "-o", "out")
    group = re.search(r"in group (\d+)", ran.stderr)
    assert ran.returncode == 0 and not said, f"{said[:2000]}{ran.stderr}{group and cases[int(group[1])][1]}"
    results, wrong = Path("out/states.bin").read_bytes(), {}
    for index, ((name, lines, wave, case), before) in enumerate(zip(cases, states)):
        next(case, None)
        if found := difference(before, wave, results[index * STATE_BYTES : (index + 1) * STATE_BYTES]):
            wrong[name] = f"{'; '.join(lines)}\n    {found}"
    print("\n".join(wrong.values()), file=sys.stderr)
    print(f"opcodes={len(names)}\ncases={len(cases)}\nwrong={len(wrong)}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
