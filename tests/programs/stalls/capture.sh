#!/bin/bash
# Makes a capture as rocprofv3 lays it out, of two engines: capture.sh FOLDER TARGET WAVES TURNS.
set -euo pipefail
here=$(dirname "$0") folder=$1 target=$2
mkdir -p "$folder"
object=$folder/12_${target}_code_object_id_7.out
clang-22 --target=amdgcn-amd-amdhsa -nogpulib -mcpu="$target" -g "$here/kernel.S" -o "$object"
cc "$here/stream.c" -o "$folder/stream"
address() { llvm-nm-22 "$object" | awk -v name="$1" '$3 == name { print $1 }'; }
family=${target#gfx}
for engine in 0 1; do
    "$folder/stream" "${family%??}" "$(address sum)" "$(address tail)" "$3" "$4" \
        >"$folder/12_345_shader_engine_${engine}_1.att"
done
