"""Random OpenCL kernels whose results are defined to the last bit."""

import random

INTEGERS = {"char": 8, "uchar": 8, "short": 16, "ushort": 16, "int": 32, "uint": 32, "long": 64, "ulong": 64}
REALS = ["float", "double"]
VECTORS = ["uchar4", "char2", "ushort2", "short4", "uint2", "int4", "float2", "float4", "double2"]
GROUP, INPUTS, OUTPUTS = 96, 16, 24

PRELUDE = f"""
#pragma OPENCL FP_CONTRACT OFF
#define GROUP {GROUP}
// A CPU has no arithmetic on halves, but rounding a float's result gives the same.
#ifdef __AMDGCN__
#define HALF(a, op, b) (float)((half)(a) op (half)(b))
#else
float round_half(float x) {{ ushort bits; vstore_half(x, 0, (half *)&bits); return vload_half(0, (half *)&bits); }}
#define HALF(a, op, b) round_half(round_half(a) op round_half(b))
#endif
#define LIMIT(x, low, high) ((x) > (low) ? (x) < (high) ? (x) : (high) : (low))
static ulong bits_of(double x) {{ return x != x ? 1 : as_ulong(x); }}
constant short table[8] = {{3, -1, 400, -32768, 5, 9, 26, 535}};
typedef struct {{ uchar tag; double weight; short parts[3]; }} record;
"""


class Generator:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.variables, self.functions, self.depth = {}, [], 0

    def kind(self):
        return self.dice.choice([*INTEGERS, *REALS, "float", "uint", "int"])

    def constant(self, kind):
        if kind in REALS:
            return f"({kind}){self.dice.choice([0.0, 0.5, 1.0, -2.0, 4.0, 255.0, 1e-40, 3e38, self.dice.uniform(-9, 9)])!r}"
        return f"({kind}){self.dice.choice([0, 1, 2, 7, 8, 16, 24, 255, 65535, 2**64 - 1, self.dice.getrandbits(self.dice.randint(1, 64))])}ul"

    def condition(self, depth):
        kind = self.kind()
        one = f"({self.value(kind, depth)} {self.dice.choice(['<', '<=', '==', '!=', '>', '>='])} {self.value(kind, depth)})"
        return self.dice.choice([one, one, f"!{one}", f"({one} {self.dice.choice(['&&', '||', '^'])} ({self.value('uint', 0)} & 4) / 4)"])

    def integer(self, kind, depth):
        bits, pick = INTEGERS[kind], self.dice.choice
        a, b, c = (self.value(kind, depth) for _ in range(3))
        # Arithmetic is unsigned, so that it wraps.
        wide, own = "ulong" if bits == 64 else "uint", f"u{kind.lstrip('u')}"
        low, high = (0, 2**bits - 1) if kind[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        forms = [
            f"({wide}){a} {pick('+-*&|^')} ({wide}){b}",
            f"({wide}){a} {pick('+*&|^')} ({wide}){b} {pick('+-|^')} ({wide}){c}",
            f"({wide}){a} << ({b} & {bits - 1})",
            f"{a} >> ({b} & {bits - 1})",
            f"{a} >> {self.dice.randrange(bits)} & {2 ** self.dice.randrange(1, bits) - 1}ul",
            f"({wide})({own}){a} << 5 | ({own}){b} >> {bits - 5}",
            f"~{a} & {b} | {a} & {c}",
            f"{a} {pick('/%')} ({kind})(({b} & ~1) | 2)",
            f"{a} {pick('/%')} {pick([3, 7, 10, 16, 100])}",
            f"{pick(['min', 'max'])}({a}, {pick(['min', 'max'])}({b}, {c}))",
            f"popcount({a})",
            f"clz((uint){a})",
            f"mul_hi((uint){a}, (uint){b})",
            f"((uint){a} & 0xffffff) * ((uint){b} & 0xffffff) + (uint){c}",
            f"(long)(int){a} * (int){b} + (ulong){c}",
            f"table[{a} & 7]",
            self.condition(depth),
        ]
        if bits < 64:
            forms.append(f"LIMIT((long){a} {pick('+-')} {b}, {low}l, {high}l)")
        real = pick(REALS)
        forms.append(f"LIMIT({self.value(real, depth)}, ({real}){low // 2}l, ({real}){high // 2}ul)")
        return pick(forms)

    def real(self, kind, depth):
        (a, b, c), pick = (self.value(kind, depth) for _ in range(3)), self.dice.choice
        forms = [
            f"{a} {pick('+-*/')} {b}",
            f"{a} * {b} - {c}",
            f"fma({a}, -{b}, {c})",
            f"{pick(['fabs', 'floor', 'ceil', 'trunc', 'rint', 'round', 'sqrt', '-'])}({a})",
            # Which of two zeros these give is open.
            f"{pick(['fmin', 'fmax'])}({a}, {b}) + 0",
            f"LIMIT({a}, 0, 1)",
            f"HALF((float){a}, {pick('+-*')}, (float){b})",
        ]
        return pick(forms)

    def value(self, kind, depth):
        names = [name for name, own in self.variables.items() if own == kind or (own in INTEGERS and self.dice.random() < 0.1)]
        roll = self.dice.random()
        if depth <= 0 or roll < 0.15:
            return f"(({kind}){self.dice.choice(names)})" if names and self.dice.random() < 0.85 else f"({self.constant(kind)})"
        if roll < 0.25:
            text = f"{self.condition(depth - 1)} ? {self.value(kind, depth - 1)} : {self.value(kind, depth - 1)}"
        elif roll < 0.4:
            text = self.value(self.kind() if kind in REALS else self.dice.choice([*INTEGERS]), depth - 1)
        else:
            text = (self.real if kind in REALS else self.integer)(kind, depth - 1)
        return f"(({kind})({text}))"

    def vector(self):
        kind = self.dice.choice(VECTORS)
        scalar, count, pick = kind[:-1], int(kind[-1]), self.dice.choice
        a, b = (f"({kind})({', '.join(self.value(scalar, 0) for _ in range(count))})" for _ in range(2))
        if scalar in REALS:
            text = pick(["a * b + a", "a - b", "fma(a, b, a)", "a / b"])
        else:
            text = pick(["min(a, b)", "max(a, b)", "a >> b", "a ^ b", *(["a + b", "a * b - a", "a << b"] if scalar[0] == "u" else [])])
        order = "".join(map(str, self.dice.sample(range(count), count)))
        sums = "".join(f"sum = sum * 31 + {'bits_of' * (scalar in REALS)}(r.s{at}); " for at in range(count))
        return f"{{ {kind} a = {a}, b = {b}, r = ({text}).s{order}; {sums}}}"

    def statement(self, is_uniform):
        self.depth += 1
        name = self.dice.choice([it for it in self.variables if it[0] == "x"])
        kind, count, index = self.variables[name], f"i{self.depth}", self.value("uint", 1)
        forms = [
            *[lambda: f"{name} = {self.value(kind, 3)};"] * 4,
            self.vector,
            lambda: f"own[{index} % 13] ^= {self.value('int', 1)}; sum += own[{self.value('uint', 0)} % 13];",
            lambda: f"sum += bytes[{index} % 9]; bytes[{self.value('uint', 0)} % 9] = sum;",
            lambda: f"atomic_{self.dice.choice(['add', 'sub'])}(&tally[{index} % 4], {self.value('uint', 1)} | 1);",
            lambda: f"atomic_max(&totals[{index} % 4], {self.value('uint', 1)});",
        ]
        if self.functions:
            forms.append(lambda: f"{{ record r = {{sum, {self.value('double', 1)}, {{1, 2, 3}}}}; sum ^= {self.dice.choice(self.functions)}(r, own, {index}, {self.value('float', 1)}); }}")
        if self.depth < 3:
            forms += [
                lambda: f"if ({self.condition(1)}) {self.block(False)} else {self.block(False)}",
                lambda: f"for (uint {count} = {index} % 5; {count} > 0; {count}--) {{ {self.block(False)} if ({self.condition(1)}) break; }}",
                lambda: f"for (uint {count} = 0; {count} < n; {count}++) {self.block(is_uniform)}",
                lambda: f"switch ({index} % 5) {{ case 0: {self.block(False)} case 1: {self.block(False)} break; case 3: {self.block(False)} }}",
            ]
        if is_uniform and self.depth == 1:
            shared = self.dice.choice(["uchar", "short", "uint", "ulong"])
            wait = "barrier(CLK_LOCAL_MEM_FENCE);"
            forms += [lambda: f"((local {shared} *)shared)[me] = {self.value(shared, 1)}; {wait} sum += ((local {shared} *)shared)[{index} % GROUP]; {wait}"] * 2
        text = self.dice.choice(forms)()
        self.depth -= 1
        return text

    def block(self, is_uniform):
        return "{\n" + "\n".join(self.statement(is_uniform) for _ in range(self.dice.randint(1, 2))) + "\n}"

    def function(self, name):
        self.variables = {"r.tag": "uchar", "r.weight": "double", "a": "uint", "b": "float", "r.parts[a % 3]": "short"}
        body = f"own[a % 13] ^= {self.value('int', 2)};\nreturn bits_of({self.value('double', 2)}) + {self.value('ulong', 2)};"
        return f"__attribute__((noinline)) ulong {name}(record r, private int *own, uint a, float b) {{\n{body}\n}}\n"

    def kernel(self, name):
        helpers = "".join(self.function(f"{name}_{at}") for at in range(2))
        self.functions = [f"{name}_{at}" for at in range(2)]
        kinds = [*INTEGERS, *REALS, *(self.kind() for _ in range(INPUTS - 10))]
        self.variables = {f"x{at}": kind for at, kind in enumerate(kinds)}
        # One in four is the same for all, and so goes to the scalar unit.
        loads = [f"{kind} x{at} = *(global const {kind} *)&in[{self.dice.choice(['id', 'id', 'id', 'get_group_id(0)'])} * {INPUTS} + {at}];" for at, kind in enumerate(kinds)]
        stores = [f"out[id * {OUTPUTS} + {at}] = {'bits_of' * (kind in REALS)}(x{at});" for at, kind in enumerate(kinds)]
        self.variables |= {"me": "uint", "n": "uint"}
        lines = [
            f"kernel void {name}(global const ulong *in, global ulong *out, global uint *totals, uint n) {{",
            "local ulong shared[GROUP]; local uint tally[4];",
            "uint id = get_global_id(0), me = get_local_id(0); ulong sum = 0; int own[13] = {1, 2}; uchar bytes[9] = {3};",
            "if (me < 4) tally[me] = 0; barrier(CLK_LOCAL_MEM_FENCE);",
            *loads,
            *(self.statement(True) for _ in range(14)),
            *stores,
            f"barrier(CLK_LOCAL_MEM_FENCE); out[id * {OUTPUTS} + {INPUTS}] = sum; out[id * {OUTPUTS} + {INPUTS + 1}] = tally[me % 4];",
            "}\n",
        ]
        return helpers + "\n".join(lines), kinds
