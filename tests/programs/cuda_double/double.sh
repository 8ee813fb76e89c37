#!/bin/sh
# double.sh headers CACHE: installs NVIDIA's headers for CUDA 12 and 13 in the folder CACHE.
# double.sh 12|13 CACHE: builds the doubles against one version's, in the working folder:
#   driver/libcuda.so.1, cupti/libcupti.so.N, runtime/libcudart.so.N and runtime/static.o.
#   A program is then compiled with @cuda.flags.
set -eu
source=$(dirname "$0")
cache=$2

install() {
    case $1 in
    12) wheels="nvidia-cuda-cupti-cu12==12.9.79 nvidia-cuda-runtime-cu12==12.9.79
                nvidia-cuda-nvcc-cu12==12.9.86 nvidia-nvtx-cu12==12.9.79" ;;
    13) wheels="nvidia-cuda-cupti==13.5.76 nvidia-cuda-runtime==13.5.76
                nvidia-cuda-crt==13.5.79 nvidia-nvtx==13.5.76" ;;
    esac
    headers=$cache/$1-$(echo $wheels | cksum | cut -d' ' -f1)
    mkdir -p "$cache"
    (
        flock 9
        [ -d "$headers" ] && exit
        rm -rf "$headers.new"
        python3 -m pip install --quiet --no-deps --only-binary :all: --target "$headers.new" $wheels
        mkdir "$headers.new/include"
        for folder in "$headers.new"/nvidia/*/include; do cp -r "$folder"/* "$headers.new/include"; done
        mv "$headers.new/include" "$headers"
        rm -rf "$headers.new"
    ) 9> "$cache/lock"
}

if [ "$1" = headers ]; then
    install 12 && install 13
    exit
fi
install "$1"
mkdir -p driver cupti runtime
echo "-isystem '$headers' -Ldriver -Wl,--as-needed,-rpath,'$PWD/driver'" > cuda.flags
# Like NVIDIA's, they have no debug information.
compile="cc -O2 -fPIC -pthread -Wall -Werror @cuda.flags"
$compile -shared "$source/driver.c" -Wl,-soname,libcuda.so.1 -o driver/libcuda.so.1
$compile -shared "$source/cupti.c" -l:libcuda.so.1 -Wl,-soname,libcupti.so.$1 -o cupti/libcupti.so.$1
$compile -c "$source/runtime.c" -o runtime/static.o
$compile -shared runtime/static.o -l:libcuda.so.1 -Wl,-soname,libcudart.so.$1 -o runtime/libcudart.so.$1
