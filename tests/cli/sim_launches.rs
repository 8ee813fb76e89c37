//! Launch files, the order of groups, and the simulator's counts.

use std::fs;

use fastrand::Rng;

use crate::harness::{Report, Sandbox, TARGETS, marked};
use crate::kernels::{CLANG, list};

const ARGUMENTS: &str = "kernel = 'arguments'\ngrid = [2]\ngroup = [2]
[[arg]]\nname = 'out'\ntype = 'float'\ncount = 8\nfill = 'iota'
[[arg]]\nname = 'scale'\ntype = 'float'\nvalue = [1, 2, 3, 4]
[[arg]]\nname = 'spare'\ntype = 'short'\nlocal = 2
[[arg]]\nname = 'small'\ntype = 'char'\nvalue = -3
[[arg]]\nname = 'table'\ntype = 'double'\nvalues = [0, 0.5]\n";

fn built(build: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build_kernels("simulated.cl", build);
    sandbox
}

#[test]
fn counts_are_exact() {
    for (target, lanes, line_bytes) in [("gfx90a", 64, 64), ("gfx1100", 32, 128)] {
        let ran =
            built(&format!("{target} -O1")).launch("costs", (256, 1), "count = 8192", "--json");
        let report = Report::parse(&ran.stdout);
        let kernel = &report.rows("kernels")[0];
        let number = |marker: &str| {
            marked("simulated.cl", marker).split_once(':').unwrap().1.parse::<u64>().unwrap()
        };
        let line = |marker: &str, fields: [&str; 2]| {
            let row = list(kernel, "lines").iter().find(|it| it["line"] == number(marker)).unwrap();
            fields.map(|field| row[field].as_u64().unwrap())
        };
        assert_eq!(kernel["waves"], 256 / lanes);
        assert_eq!(line("conflicts", ["lds_passes", "bank_conflicts"]), [256, 256 - 8]);
        assert_eq!(
            line("scattered", ["transactions", "ideal_transactions"]),
            [256, 1024 / line_bytes]
        );
        assert_eq!(line("dense", ["transactions", "ideal_transactions"]), [1024 / line_bytes; 2]);
        let [executions, active] = line("few lanes", ["vector_executions", "active_lanes"]);
        assert!(executions >= 40 * 256 / lanes && 16 * active == executions * lanes, "{ran}");
        let instructions = list(kernel, "instructions");
        assert_eq!(
            instructions.iter().map(|it| it["executions"].as_u64().unwrap()).sum::<u64>(),
            kernel["executions"]
        );
        let advised =
            Vec::from_iter(list(kernel, "advice").iter().map(|it| it["line"].as_u64().unwrap()));
        assert_eq!(advised[..3], ["scattered", "conflicts", "few lanes"].map(number));
    }
}

#[test]
fn results_are_the_same_on_any_number_of_threads() {
    let sandbox = built("gfx1030 -O2");
    let first = sandbox.launch("tickets", (200_064, 1), "count = 200065", "--json").stdout;
    let mut tickets = sandbox.words("results/out.bin");
    for threads in [1, 7] {
        let again = sandbox.ok(&format!(
            "RAYON_NUM_THREADS={threads} hetscope sim k.co --launch launch.toml -o again --json"
        ));
        assert!(again.stdout == first && sandbox.words("again/out.bin") == tickets);
    }
    tickets.sort();
    assert!(
        tickets
            .iter()
            .copied()
            .enumerate()
            .all(|(index, ticket)| ticket.abs_diff(index as i32) <= 1)
    );
}

#[test]
fn groups_may_wait_for_each_other_or_be_cut_short() {
    for target in TARGETS {
        let sandbox = built(&format!("{target} -O2"));
        sandbox
            .launch("meeting", (12_800, 0), "count = 12801", "--check --max-instructions 1e6")
            .says(0, &[]);
        assert_eq!(sandbox.words("results/out.bin"), [12_800; 12_801]);
        sandbox.launch("edges", (200, 128), "count = 256", "--check").says(0, &[]);
        assert_eq!(
            sandbox.words("results/out.bin"),
            Vec::from_iter((1..=128).chain(1..=72).chain([0; 56]))
        );
        sandbox.launch("relocated", (128, 1), "count = 128", "--check").says(0, &[]);
        assert_eq!(sandbox.words("results/out.bin"), Vec::from_iter(5..133));
    }
}

#[test]
fn each_kind_of_argument_reaches_the_kernel_of_a_source() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("launch.toml"), ARGUMENTS).unwrap();
    sandbox.ok("hetscope sim $SRC/simulated.cl --launch launch.toml --gpu gfx942 --check -o results -- -O0 -nogpulib");
    let floats = Vec::from_iter(
        sandbox.words("results/out.bin").iter().map(|&bits| f32::from_bits(bits as u32) + 2.5),
    );
    assert_eq!(floats, [0.0, 2.0, 6.0, 12.0, 4.0, 10.0, 18.0, 28.0]);
    assert_eq!(sandbox.files("results", ".bin").len(), 2);
}

#[test]
fn a_mistake_in_the_launch_file_is_named_with_its_line() {
    let sandbox = built("gfx90a -O2 -cl-kernel-arg-info -cl-uniform-work-group-size");
    sandbox.ok("head -c 24 /dev/zero > three.bin");
    let mistakes = [
        ("'arguments'", "'argumnets'", 1, "there are arguments, costs,"),
        ("grid = [2]", "grid = [2", 3, "not TOML"),
        ("grid = [2]", "grid = [3]", 2, "a multiple of `group`"),
        ("grid = [2]", "grid = [2, 1]", 3, "give both as many"),
        ("grid = [2]", "gird = [2]", 2, "`gird` is unknown"),
        ("group = [2]", "group = [0]", 3, "from 1 to 1024"),
        ("[2]\ngroup = [2]", "[512]\ngroup = [512]", 3, "built for 256 at most"),
        ("name = 'out'", "name = '../out'", 5, "letters, digits"),
        ("name = 'out'", "name = 'small'", 18, "two arguments are named"),
        ("'float'\ncount", "'int'\ncount", 6, "`float4*`, needs \"float\""),
        ("'float'\ncount", "'float4'\ncount", 6, "no scalar type"),
        ("count = 8\nfill = 'iota'", "value = 8", 7, "is a buffer"),
        ("count = 8\n", "", 4, "`count` is missing"),
        ("count = 8", "count = 1e12", 7, "whole numbers from 1"),
        ("[1, 2, 3, 4]", "1", 12, "has 4 bytes, but"),
        ("local = 2", "count = 2", 16, "give `local`"),
        ("-3", "-300", 20, "from -128 to 127"),
        ("-3", "'3'", 20, "without quotes"),
        (
            "values = [0, 0.5]",
            "count = 2\nfile = 'three.bin'",
            25,
            "has 24 bytes, but 2 of double take 16",
        ),
        ("values = [0, 0.5]", "file = 'none.bin'", 24, "cannot read none.bin"),
        (
            "[[arg]]\nname = 'small'\ntype = 'char'\nvalue = -3\n",
            "",
            18,
            "has 4 arguments, but the kernel takes 5 (float4*, float4, short*, char, double*)",
        ),
    ];
    for (old, new, line, words) in mistakes {
        fs::write(sandbox.path("launch.toml"), ARGUMENTS.replacen(old, new, 1)).unwrap();
        sandbox
            .run("hetscope sim k.co --launch launch.toml")
            .says(2, &[&format!("error: launch.toml:{line}: "), words]);
    }
    fs::write(
        sandbox.path("launch.toml"),
        ARGUMENTS.replace("values = [0, 0.5]", "file = 'table.bin'"),
    )
    .unwrap();
    sandbox
        .run("mv three.bin table.bin; hetscope sim k.co --launch launch.toml -o .")
        .says(2, &["would be overwritten"]);
    sandbox.build_kernels("simulated.cl", "gfx90a -c");
    sandbox.run("hetscope sim k.co --launch launch.toml").says(2, &["not linked"]);
    sandbox.build_kernels("simulated.cl", "gfx906");
    sandbox.run("hetscope sim k.co --launch launch.toml").says(2, &["only for gfx906"]);
}

#[test]
fn a_template_of_hip_is_found_and_checked_by_its_signature() {
    let sandbox = Sandbox::new();
    let source = "template <class T> __attribute__((global)) void scale(const unsigned *in, T *out, T by) { *out = *in * by; }
        template __attribute__((global)) void scale(const unsigned *, double *, double);";
    fs::write(sandbox.path("k.hip"), source).unwrap();
    sandbox.ok("clang-22 -O2 -x hip --offload-arch=gfx1100 --cuda-device-only -nogpulib -nogpuinc k.hip -o k.co");
    let launch = "kernel = 'scale'\ngrid = 1\ngroup = 1\narg = [{ name = 'in', type = 'uint', values = [3] },
        { name = 'out', type = 'double', count = 1 }, { name = 'by', type = 'double', value = 0.5 }]";
    fs::write(sandbox.path("launch.toml"), launch).unwrap();
    sandbox.ok("hetscope sim k.co --launch launch.toml -o .");
    assert_eq!(fs::read(sandbox.path("out.bin")).unwrap(), 1.5_f64.to_le_bytes());
    sandbox
        .run("sed -i s/uint/float/ launch.toml; hetscope sim k.co --launch launch.toml")
        .says(2, &["launch.toml:4: ", "needs \"uint\""]);
}

/// Such code does anything at all, to any address.
#[test]
fn damaged_code_ends_in_a_report() {
    let (sandbox, mut dice) = (Sandbox::new(), Rng::with_seed(1));
    for target in TARGETS {
        sandbox.ok(&format!("{CLANG} -mcpu={target} -w -O0 -include $SRC/../../crates/kernel/include/opencl.h -cl-std=CL2.0 $SRC/faulty.cl -o whole.co"));
        let whole = fs::read(sandbox.path("whole.co")).unwrap();
        for round in 0..25 {
            let mut bytes = whole.clone();
            // In the headers, the metadata and the descriptors, or else in the code.
            let (range, flips) = if round % 2 == 0 {
                (0..bytes.len(), 20)
            } else {
                (bytes.len() / 2..bytes.len() * 9 / 10, 400)
            };
            (0..flips).for_each(|_| bytes[dice.usize(range.clone())] ^= 1 << dice.u8(..8));
            fs::write(sandbox.path("k.co"), bytes).unwrap();
            let ran = sandbox.launch(
                "sound",
                (256, 1),
                "count = 256",
                ["--max-instructions 20000", "--max-instructions 20000 --check"][round / 2 % 2],
            );
            assert!(matches!(ran.status.code(), Some(0..=2)), "{ran}");
        }
    }
}
