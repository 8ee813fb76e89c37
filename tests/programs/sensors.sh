#!/bin/sh
# sensors.sh make: makes `sys`, with energy counters that wrap at 100 J, and a thermometer.
# sensors.sh spend: the package spends 40 J, 25 of them in its cores, and the memory 5 J.
set -eu
zones=sys/class/powercap/intel-rapl
put() { echo "$2" > "$1.new" && mv "$1.new" "$1"; }
zone() {
    mkdir -p "$zones:$1"
    put "$zones:$1/name" "$2"
    put "$zones:$1/max_energy_range_uj" 100000000
    put "$zones:$1/energy_uj" 90000000
}
spend() { put "$zones:$1/energy_uj" $((($(cat "$zones:$1/energy_uj") + $2 * 1000000) % 100000000)); }

if [ "$1" = make ]; then
    zone 0 package-0 && zone 0:0 core && zone 0:1 dram
    mkdir -p sys/class/hwmon/hwmon0
    put sys/class/hwmon/hwmon0/name k10temp
    put sys/class/hwmon/hwmon0/temp1_input 55000
else
    spend 0 40 && spend 0:0 25 && spend 0:1 5
fi
