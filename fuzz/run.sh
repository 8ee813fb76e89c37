#!/bin/bash
# run.sh PARSER WHOLE [FILE [SEEDS…]]: fuzzes a parser for ten minutes, in 2 GiB.
#
# WHOLE is a sound input. If that is a folder, FILE is the one in it that is changed. SEEDS are more
# examples of that file. Findings go to target/fuzz/findings. Set FUZZER to use a build that exists.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
host=$(rustc --print host-tuple)
if [[ ! ${FUZZER:-} ]]; then
    coverage=$(printf ' -C llvm-args=-sanitizer-coverage-%s' level=4 inline-8bit-counters pc-table trace-compares)
    RUSTFLAGS="-C passes=sancov-module $coverage" cargo build --manifest-path "$root/fuzz/Cargo.toml" \
        --features libfuzzer-sys --target "$host" --target-dir "$root/target/fuzz"
    FUZZER=$root/target/fuzz/$host/debug/fuzz
fi

work=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/corpus" "$root/target/fuzz/findings"
export PARSER=$1 WHOLE=$work/$(basename "$2") TMPDIR=$work RAYON_NUM_THREADS=1
export INPUT=$WHOLE${3:+/$3}
cp -rL --no-preserve=mode "$2" "$WHOLE"
cp --no-preserve=mode --backup=numbered "$INPUT" "${@:4}" "$work/corpus"
"$FUZZER" "$work/corpus" -max_total_time="${SECONDS_EACH:-600}" -rss_limit_mb=2048 -timeout="${HANG:-20}" \
    -print_final_stats=1 -artifact_prefix="$root/target/fuzz/findings/$PARSER-"
