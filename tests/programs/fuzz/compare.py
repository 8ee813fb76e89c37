"""Runs random kernels on PoCL and on the simulator: compare.py CLANG_COMMAND FIRST_SEED COUNT [BUILD...].

A build is a target and clang's flags, such as `gfx1030 -O2 -mwavefrontsize64`. The checks are on, and must find nothing.
"""

import ctypes
import shlex
import struct
import subprocess
import sys
from pathlib import Path

from generate import GROUP, INPUTS, OUTPUTS, PRELUDE, Generator

ITEMS, LOOPS = 3 * GROUP, 2
BUILDS = [f"{target} -O{level}" for target in ("gfx90a", "gfx942", "gfx1030", "gfx1100") for level in range(4)]
EXACT = "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
LAUNCH = f"""kernel = "k"
grid = {ITEMS}
group = {GROUP}
arg = [
    {{ name = "in", type = "ulong", file = "in.bin" }},
    {{ name = "out", type = "ulong", count = {ITEMS * OUTPUTS} }},
    {{ name = "totals", type = "uint", count = 4 }},
    {{ name = "n", type = "uint", value = {LOOPS} }},
]
"""


def on_pocl(source, inputs):
    library, handle, size = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p, ctypes.c_size_t

    def make(name, *arguments):
        getattr(library, name).restype = handle
        made = getattr(library, name)(*arguments, None)
        assert made, name
        return handle(made)

    def call(name, *arguments):
        assert getattr(library, name)(*arguments) == 0, name

    platform, device = handle(), handle()
    call("clGetPlatformIDs", 1, ctypes.byref(platform), None)
    call("clGetDeviceIDs", platform, size(2), 1, ctypes.byref(device), None)
    context = make("clCreateContext", None, 1, ctypes.byref(device), None, None)
    queue = make("clCreateCommandQueue", context, device, size(0))
    program = make("clCreateProgramWithSource", context, 1, ctypes.byref(ctypes.c_char_p(source.encode())), None)
    call("clBuildProgram", program, 0, None, EXACT.encode(), None, None)
    kernel = make("clCreateKernel", program, b"k")
    hosts = [ctypes.create_string_buffer(it, len(it)) for it in (inputs, bytes(8 * ITEMS * OUTPUTS), bytes(16))]
    buffers = [make("clCreateBuffer", context, size(32), size(len(it)), it) for it in hosts]
    for index, value in enumerate([*buffers, ctypes.c_uint(LOOPS)]):
        call("clSetKernelArg", kernel, index, size(ctypes.sizeof(value)), ctypes.byref(value))
    call("clEnqueueNDRangeKernel", queue, kernel, 1, None, ctypes.byref(size(ITEMS)), ctypes.byref(size(GROUP)), 0, None, None)
    for buffer, host in zip(buffers, hosts):
        call("clEnqueueReadBuffer", queue, buffer, 1, size(0), size(len(host)), host, 0, None, None)
    return hosts[1].raw + hosts[2].raw


def random_input(dice, kind):
    if kind not in ("float", "double"):
        return struct.pack("<Q", dice.choice([dice.getrandbits(64), dice.getrandbits(dice.randint(1, 64)), 2**64 - dice.randint(1, 99)]))
    tiny, huge = (1e-41, 1e38) if kind == "float" else (1e-311, 1e308)
    value = dice.choice([dice.randint(-8, 8) / 2, dice.uniform(-3, 3), dice.uniform(-1e5, 1e5), dice.uniform(-1, 1) * dice.choice([tiny, huge, float("inf")])])
    return struct.pack("<f4x" if kind == "float" else "<d", value)


def main(clang, first, count, *builds):
    wrong = runs = 0
    Path("launch.toml").write_text(LAUNCH)
    for seed in range(int(first), int(first) + int(count)):
        generator = Generator(seed)
        kernel, kinds = generator.kernel("k")
        inputs = b"".join(random_input(generator.dice, kinds[at % INPUTS]) for at in range(ITEMS * INPUTS))
        Path("k.cl").write_text(PRELUDE + kernel)
        Path("in.bin").write_bytes(inputs)
        expected = on_pocl(PRELUDE + kernel, inputs)
        for build in builds or BUILDS:
            subprocess.run(shlex.split(f"{clang} {EXACT} -g -mcpu={build} k.cl -o k.co"), check=True)
            ran = subprocess.run(shlex.split("hetscope sim k.co --launch launch.toml --check -o out"), capture_output=True, text=True, check=False)
            got = b"" if ran.returncode else Path("out/out.bin").read_bytes() + Path("out/totals.bin").read_bytes()
            runs += 1
            if got != expected:
                wrong += 1
                at = next((at for at in range(0, len(got), 8) if got[at : at + 8] != expected[at : at + 8]), 0)
                values = f"{got[at : at + 8][::-1].hex()} and not {expected[at : at + 8][::-1].hex()}"
                print(f"seed {seed}, {build}: {ran.stderr or f'item and output {divmod(at // 8, OUTPUTS)}: {values}'}", file=sys.stderr)
    print(f"runs={runs}\nwrong={wrong}")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
