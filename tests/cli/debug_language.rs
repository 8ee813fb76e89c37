//! What the debugger makes of C++, of OpenCL's vectors and of shared memory.

use crate::harness::{Sandbox, TARGETS};

#[test]
fn names_are_found_by_their_namespaces_and_templates() {
    Sandbox::debug_hip(
        "./language",
        "break <<in a namespace>>
         break <<in a template>>
         break <<in a method>>
         break <<in a lambda>>
         run => right::read (mode=On)
         p size * 100 + ::size * 10 + left::size => = 312
         p On + 0 => = 7
         p left::Mode::On + 0 => = 1
         p sizeof(Cell) + sizeof(left::Cell) => = 20
         set var size += 10
         p right::size * 10 + ::size => = 131
         p nowhere::size => error: there is no `nowhere::size` here
         continue => scaled<3, int>
         p N * 100 + ::N => = 399
         whatis (T)1.5 => int
         continue => scaled<5, int>
         p N => = 5
         continue => Both::sum
         p id * 100 + limit => = 1312
         up
         p size + hidden + N => = 104
         p (int)Fruit::None * 10 + (int)Tool::None => = 38
         p None => error: `None` could be `Fruit::None` or `Tool::None`
         ptype tool => enum Tool {None = 8, Saw = 9}
         p small * 2 => = 3
         continue => names(int*)::{lambda(int)#1}::operator() (
         bt -1 => #1  names (",
    );
}

#[test]
fn bases_have_their_own_places() {
    Sandbox::debug_hip(
        "./language",
        "break <<calls>>
         run
         p both => {First::id = 10, one = 11, two = 12, id = 13}
         p both.id * 100 + both.First::id => = 1310
         p both.First::one + both.limit + Both::limit => = 35
         p (Second)both => {two = 12}
         p ((Second *)&both)->two => = 12
         p ((Both *)second)->id => = 13
         p second == &both => true
         p branch => {root = <in a virtual base class, which is not followed>, branch = 22}
         p (Root *)&branch => error: the value is in a virtual base",
    );
}

#[test]
fn a_result_is_shown_only_for_a_lane_that_made_the_call() {
    Sandbox::debug_hip(
        "./language",
        "break <<pairs>> if n == 3
         run => lane 3
         finish => Value returned is $1 = {a = 1.5, b = 3}
         run
         lane 2
         finish => <not there, since this lane has not made the call>",
    );
}

#[test]
fn every_point_that_one_instruction_meets_is_told() {
    Sandbox::debug_hip(
        "./language",
        "break <<calls>> if t == 5
         break <<calls>> if t == 9
         break <<no code>> => language.hip:<<stores>>, since line <<no code>> has no code
         disable 3
         run => lane 5: => Breakpoint 1,
         continue => lane 9: => Breakpoint 2,
         watch out[1]
         watch out[20]
         continue => lane 1: => Watchpoint 4: out[1]
         continue => lane 20: => Watchpoint 5: out[20]",
    );
}

#[test]
fn a_shared_array_never_shows_anothers_contents() {
    Sandbox::debug_hip(
        "./language",
        "break shared.hip:<<shared.hip: idles>>
         break shared.hip:<<shared.hip: stages>>
         break shared.hip:<<shared.hip: mixes>>
         run idle => idle (
         p common[3] => = 203
         p unused => <not in the LDS, since this kernel does not use it>
         run mixed => staged (
         p stage[3] => = 303
         continue => mixed (
         p own[3] => = 103
         p common => <not in the LDS
         p rest => error: => it is at `local#0x200`
         p ((int *)local#0x200)[3] => = 403",
    );
}

#[test]
fn a_hip_source_is_debugged_from_its_launch_file() {
    let sandbox = Sandbox::new();
    let launch =
        "kernel = 'idle'\ngrid = 32\ngroup = 32\narg = [{name = 'out', type = 'int', count = 64}]";
    std::fs::write(sandbox.path("idle.toml"), launch).unwrap();
    std::fs::write(sandbox.path("mixed.toml"), launch.replace("idle", "mixed")).unwrap();
    for target in TARGETS {
        sandbox.debug(
            &format!("--gpu {target} $SRC/debug/shared.hip --launch idle.toml"),
            "break <<shared.hip: idles>>
             run
             p common[3] => = 203
             p unused => <not in the LDS",
        );
        sandbox.debug(
            &format!("--gpu {target} $SRC/debug/shared.hip --launch mixed.toml"),
            "break <<shared.hip: fills>> if t == 5
             run => lane 5
             p t => = 5
             p out[t] => = 0",
        );
    }
}

#[test]
fn vectors_are_values() {
    Sandbox::with_debuggees().debug(
        "--gpu gfx90a $SRC/debug/deep.cl --launch launch.toml",
        "break <<fills>> if i == 11
         run
         p corner * 2 + corner => {3, 6, 9, 33}
         p -corner.wx => {-11, -1}
         set var corner.lo += 4
         p corner => {5, 6, 3, 11}
         p corner.s3 => = 11
         p corner + corner.xy => error: those vectors differ in length
         p zebra * 2 => error: `*` cannot take that pointer or array",
    );
}
