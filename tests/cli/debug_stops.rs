//! The debugger's breakpoints, watchpoints and faults.

use crate::harness::{Sandbox, TARGETS};

#[test]
fn each_waves_hit_is_told_once() {
    Sandbox::with_debuggees().debug(
        "--gpu gfx90a ./deep0",
        "break <<joined>>
         break <<host>> => pending, since the kernels have no code for that line
         break 9999 => error: => lines
         break 9 if => error: give a condition
         break nowhere => nowhere, pending
         break <<first>> if i = 1 => error: a condition cannot assign
         ignore 1 1
         run => work-item 64,
         continue => work-item 128,
         info breakpoints => 1    break  on     3     deep at deep.hip:<<joined>>
         continue => work-item 192,
         continue => results -2 619
         condition 1 result == -6 || i == 255
         run => lane 6: work-item 6,
         continue => lane 63: work-item 255,
         disable 1
         run => ended normally
         enable
         condition 1 missing
         run => cannot be worked out: there is no `missing` here => Breakpoint 1,
         clear <<joined>>
         continue => ended normally",
    );
}

#[test]
fn a_breakpoint_in_a_branch_stops_only_for_its_lanes() {
    Sandbox::debug_hip(
        "./deep0",
        "break <<even>> if i == 5
         break <<odd>> if i == 6
         run => ended normally
         break <<even>>
         run => lane 0
         info waves => Active => * 1
         delete 3
         break <<odd>>
         continue => lane 1
         lane 0 => not active]",
    );
}

#[test]
fn a_watchpoint_names_the_lane_in_each_kind_of_memory() {
    Sandbox::debug_hip(
        "./deep0 reverse",
        "start
         watch out[77] => Watchpoint 2: out[77].
         watch apple[70] => by single steps
         watch other
         rwatch zebra[0] => error: only reads of global memory
         continue => work-item 70, => Watchpoint 3: apple[70]\\nOld value = 0\\nNew value = 1070
         delete 3
         continue => work-item 0, => Watchpoint 4: other => New value = 127 => deep.hip:<<mirrors>>
         delete 4
         continue => work-item 77, => Old value = 0\\nNew value = 1143 => deep.hip:<<reads>>
         continue => ended normally",
    );
    Sandbox::debug_hip(
        "./deep0",
        "start
         rwatch calls if i == 77
         continue => work-item 77, => Value = 40 => deep.hip:<<joined>>",
    );
}

#[test]
fn a_watched_variable_is_forgotten_with_its_frame() {
    Sandbox::debug_hip(
        "./deep0",
        "tbreak <<calls inner>> if sum == 4
         run
         watch sum
         continue => Old value = 4\\nNew value = 12
         continue => ended normally",
    );
}

#[test]
fn a_fault_stops_at_its_line_and_lane() {
    let stop =
        "run => work-item 70, => Memory fault: the lane writes 4 bytes at 0x => deep.hip:<<stray>>
                step => error: the wave has a fault
                continue => error: deep.hip:<<stray>> => ended by SIGABRT";
    for program in ["./deep0 wild", "./deep2 wild", "--check ./deep0 stray"] {
        Sandbox::debug_hip(program, stop);
    }
    Sandbox::debug_hip("./deep0 stray", "run => ended normally");
    let sandbox = Sandbox::with_debuggees();
    sandbox.ok("sed -i s/deep/wild/ launch.toml");
    for target in TARGETS {
        sandbox.debug(
            &format!("--gpu {target} --check $SRC/debug/deep.cl --launch launch.toml -- -w -O2"),
            &stop.replace(".hip", ".cl"),
        );
    }
}

#[test]
fn a_failed_assertion_stops_in_the_users_frame() {
    Sandbox::debug_hip(
        "./deep0 asserts",
        "run => work-item 133, => An assertion has failed. => asserts (out=0x => deep.hip:<<assertion>>
         p i => = 133
         down => __assert_fail (assertion=0x => \"i != 133\"",
    );
}
