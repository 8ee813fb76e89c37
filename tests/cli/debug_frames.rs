//! The debugger's frames, variables and steps.

use crate::harness::{CLANG, OPENCL, Sandbox, TARGETS};

#[test]
fn each_frame_has_its_own_variables() {
    Sandbox::debug_hip(
        "./deep0",
        "break inner if $item.x == 201 => Breakpoint 1: inner at deep.hip:<<inner>>.
         run => lane 9: work-item 201, thread 73 of block 1] => Breakpoint 1, inner (value=204) at deep.hip:<<inner>>
         bt => #0  inner (value=204) => #1  middle (point=..., depth=3) at deep.hip:<<calls inner>> => #2  outer (point=...) at deep.hip:<<calls middle>> => #3  deep (out=0x => offset=7) at deep.hip:<<odd>>
         up => #1  middle
         p point => {small = -2, x = 301.5, y = 2, tags = {201, 7}, flag = 1, level = -3, colour = green}
         p &point.tags[1] - point.tags + sum => = 205
         p point.colour == green => true
         frame 3 => #3  deep
         info locals => i = 201 => corner = {x = 1, y = 2, z = 3, w = 201}
         p/x i => 0xc9
         p calls => = 40
         p threadIdx => {x = 73, y = 0, z = 0}
         p blockIdx.x * blockDim.x + gridDim.x => = 130
         ptype point => Point { => short small; => int tags[2]; => int level : 5;
         p sum => error: there is no `sum` here
         p *(int *)8 => error: there is no memory at 0x8
         set var point.level = -7
         p point => flag = 1, level = -7, colour = green
         frame 0
         set var value = 1000
         finish => middle (point=..., depth=3) at deep.hip:<<calls inner>> => Value returned is $ => = 2000
         continue => results -2 2211 => ended normally",
    );
}

#[test]
fn the_callers_are_found_at_every_instruction() {
    let sandbox = Sandbox::with_debuggees();
    let builds = TARGETS.into_iter().flat_map(|target| {
        ["-O0", "-O2"].map(|level| {
            format!("--gpu {target} $SRC/debug/deep.cl --launch launch.toml -- -w {level}")
        })
    });
    for arguments in builds.chain(
        ["--gpu gfx90a ./deep0", "--gpu gfx1030 ./deep0", "--gpu gfx90a ./deep2"].map(String::from),
    ) {
        let script =
            format!("break outer if $item.x == 201\nrun\n{}", "stepi\necho @@\nbt\n".repeat(700));
        std::fs::write(sandbox.path("commands"), script).unwrap();
        let ran = sandbox.run(&format!("hetscope debug {arguments} < commands"));
        let stacks = ran.stdout.split("@@\n").skip(1).map(|it| {
            let frames = it.lines().take_while(|it| it.starts_with('#'));
            Vec::from_iter(frames.map(|it| it.split_whitespace().nth(1).unwrap())).join(" ")
        });
        let mut stacks = Vec::from_iter(stacks);
        stacks.dedup();
        let wanted = [
            "outer deep",
            "middle outer deep",
            "inner middle outer deep",
            "middle outer deep",
            "outer deep",
            "deep",
        ];
        assert_eq!(stacks[..6], wanted, "{arguments}");
    }
}

#[test]
fn a_lane_is_stepped_along_its_own_branch() {
    Sandbox::debug_hip(
        "./deep0",
        "tbreak <<branch>> if i == 3
         run => lane 3
         next => <<odd>>\\t
         info lanes => 0      0           not active\\n1      1           active
         lanes result => Lanes => not active
         step => outer (point=...) at deep.hip:<<calls middle>>
         step => middle (point=..., depth=3) at deep.hip:<<middle>>
         next 2 => <<calls inner>>\\t => <<middle returns>>\\t
         p sum => = 18
         up
         finish => deep (out= => Value returned is $2 = 25
         next => <<joined>>\\t
         lane 2 => work-item 2,
         p result => = -2
         lanes i % 4 / 2 => \\n0-1    0-1         0\\n2-3    2-3         1\\n
         tbreak <<branch>> if i == 130
         run => work-item 130
         next => <<even>>\\t
         next => <<joined>>\\t
         next => <<last>>\\t
         next => the wave has ended => results -2 619",
    );
}

#[test]
fn loops_and_recursion_are_stepped_as_the_lane_runs_them() {
    Sandbox::debug_hip(
        "./deep0 loops",
        "start => loops (out=
         lane 2
         lane 8 => error: there is no lane 8
         next 6 => <<loop>>\\t => <<body>>\\t => <<loop>>\\t => <<body>>\\t => <<loop>>\\t => <<after the loop>>\\t
         lanes total => 0      0           0\\n1      1           7\\n2      2           15\\n3      3           24\\n
         step => factorial (n=3)
         next 2 => <<recurses>>\\t => <<multiplies>>\\t
         p rest => = 2
         break <<bottom>>
         run => factorial (n=1)
         bt => (n=1) => (n=2) at deep.hip:<<recurses>> => (n=3) => loops (
         finish => factorial (n=2) => = 1
         finish => factorial (n=3) => = 2",
    );
}

#[test]
fn a_step_brings_the_group_through_a_barrier_and_enters_inlined_code() {
    Sandbox::debug_hip(
        "./deep0 reverse",
        "break <<fills>>
         run => [wave 1, lane 0
         advance <<barrier>> => <<barrier>>\\t
         p zebra[0]@2 => {7, 8}
         p zebra[127] => = 0
         next => <<mirrors>>\\t
         info waves => * 1 => deep.hip:<<mirrors>> => \\n  2 => deep.hip:<<barrier>> => deep.hip:<<fills>>
         p zebra[127] * 10000 + apple[127] => = 1341127
         p flags => {9, 9, 9, 9}
         x/5dw &apple[1] => local#0x204:  1001  1002  1003  1004\\nlocal#0x214:  1005
         step => mirrored (index=0) at deep.hip:<<inlined>>
         bt => #0  mirrored => #1  reverse => deep.hip:<<mirrors>>
         next
         p other => = 127
         finish => reverse (
         next => <<reads>>\\t
         item 100 => work-item 100, thread 100 of block 0
         continue => of block 1] => Breakpoint 1, reverse
         delete
         continue => results 1143 1143",
    );
}

#[test]
fn a_kernel_is_debugged_from_its_launch_file_on_every_target() {
    let sandbox = Sandbox::with_debuggees();
    for target in TARGETS {
        sandbox.debug(
            &format!("--gpu {target} $SRC/debug/deep.cl --launch launch.toml"),
            "break inner if get_global_id(0) == 201
             run => inner (value=204)
             bt full => #1  middle (cell=private#0x => sum = 204 => #2  outer (id=201) => cell = {id = 201, weights = {0.5, 1.5, 201}} => #3  deep (out=0x
             up
             p cell->weights[2] => = 201
             up 2
             p corner.w => = 201
             p zebra[73] * 10000 + apple[73] => = 4571201
             start => deep (out=0x => deep.cl:<<first>>
             info dispatches => 256x1x1  128x1x1  1024
             info registers exec => exec  0xffffffff
             set var $v1 = 0x3fc00000
             p/f $v1 => = 1.5
             disassemble => <<first>>\\t => => 0x
             delete
             continue => ended normally",
        );
    }
}

#[test]
fn optimised_code_says_what_is_lost() {
    Sandbox::debug_hip(
        "./deep2",
        "break inner if value == 204
         run => work-item 201
         info locals => doubled = <optimised out>
         p doubled + 1 => error: the value is optimised out
         up
         p sum => = 204
         frame 3 => deep (out@entry=0x => offset@entry=7)
         p i => = 201
         p offset => <optimised out>
         p out@entry[0] + offset@entry => = 7
         watch i => error: that value is not in memory",
    );
}

#[test]
fn code_without_debug_information_is_stepped_by_instructions() {
    let sandbox = Sandbox::with_debuggees();
    sandbox.ok(&format!("{CLANG} {OPENCL} -w -O1 -mcpu=gfx90a $SRC/debug/deep.cl -o k.co"));
    sandbox.debug(
        "k.co --launch launch.toml",
        "break inner
         run => inner () at 0x => => 0x
         bt => #1  middle () => #2  outer () => #3  deep ()
         next => error: this code has no source lines
         nexti => <+4>:
         finish => middle ()
         list => error: no source is known",
    );
}

#[test]
fn damaged_debug_information_never_panics() {
    let sandbox = Sandbox::with_debuggees();
    let sections = sandbox.ok(&format!("{CLANG} {OPENCL} -w -g -O0 -mcpu=gfx90a $SRC/debug/deep.cl -o k.co; llvm-readelf-22 -S k.co")).stdout;
    let ranges = Vec::from_iter(sections.lines().filter_map(|line| {
        let mut numbers = line
            .split_once(" .debug_")?
            .1
            .split_whitespace()
            .skip(3)
            .map(|it| usize::from_str_radix(it, 16).unwrap());
        numbers
            .next()
            .zip(numbers.next())
            .map(|(start, bytes)| start..start + bytes)
            .filter(|it| !it.is_empty())
    }));
    let (whole, mut random) =
        (std::fs::read(sandbox.path("k.co")).unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..60 {
        let mut bytes = whole.clone();
        for _ in 0..6 {
            let range = ranges[random.usize(..ranges.len())].clone();
            bytes[random.usize(range)] = random.u8(..);
        }
        std::fs::write(sandbox.path("bad.co"), bytes).unwrap();
        let ran = sandbox.run("hetscope debug bad.co --launch launch.toml --batch -ex 'b inner' -ex 'b deep.cl:12' -ex r -ex 'bt full' -ex 's 3' -ex fin -ex disas -ex l");
        assert!(
            ran.status.code().is_some_and(|it| it < 3) && !ran.stderr.contains("panicked"),
            "{ran}"
        );
    }
}
