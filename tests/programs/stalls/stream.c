/* Writes a thread trace of kernel.S, loaded as code object 7: stream FAMILY ENTRY TAIL WAVES TURNS.
 * In each turn, the first load stalls for 8 cycles and the wait takes 400. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static const uint64_t BASE = 0x7f1234500000;
static int family;
static uint64_t nibbles;

static void put(uint64_t token, int bits) {
    static int half;
    for (; bits > 0; bits -= 4, token >>= 4) {
        if (nibbles++ % 2) putchar(half | (token & 15) << 4);
        half = token & 15;
    }
}

static void pass(uint64_t cycles) {
    if (family == 9) put(cycles / 4 << 4, 16);
    else if (family == 10) put(1 | 1 << 14 | cycles << 16, 64);
    else put(1 | cycles << 12, family == 11 ? 48 : 64);
}

static void set(uint64_t address, uint64_t value) {
    int is_compute = address < 0x100;
    if (family > 9) put(9 | is_compute << 15 | address << 16 | value << 32, 64);
    else if (is_compute) put(5 | 1 << 7 | address << 9 | value << 16, 48);
    else put(2 | 1 << 7 | 1 << 15 | address << 16 | value << 32, 64);
}

static void mark(int subject, uint32_t value) {
    set(0xc342, 4 | subject << 8);
    set(0xc342, value);
}

typedef struct { int old, new; } Class;
static const Class SCALAR_LOAD = {0, 1}, LOAD = {2, 47}, ADD = {5, 0}, TAKEN = {12, 3}, NOT_TAKEN = {13, 4}, JUMP = {7, 5};

static void issue(int slot, Class class) {
    if (family == 9) put(13 | 2 << (8 + 2 * slot), 32), put(10 | slot << 5 | class.old << 11, 16);
    else if (class.new == 0) put(3 | slot << 7, 12);
    else put(2 | (slot | class.new << 5) << (family == 12 ? 7 : 8), 20);
}

static void wait(int slot, int cycles) {
    pass(cycles);
    if (family == 9) put(13 | 3 << (8 + 2 * slot), 32);
    else put(13 | slot << 7, 12);
}

static void stall(int slot) {
    if (family == 9) put(13 | 1 << (8 + 2 * slot), 32);
    else put(0x14 | 1 << (8 + slot), 24);
    /* These two say so a cycle late. */
    pass(family == 10 || family == 11 ? 7 : 8);
}

static void wave(int slot, uint64_t tail, int turns) {
    put(family == 9 ? 3 | slot << 10 : 0xc | slot << (family == 12 ? 15 : 13), 32);
    pass(20), issue(slot, SCALAR_LOAD);
    wait(slot, 100);
    for (int turn = 1; turn <= turns; turn++) {
        pass(8), stall(slot), issue(slot, LOAD);
        pass(4), issue(slot, LOAD);
        wait(slot, 400);
        pass(4), issue(slot, ADD);
        pass(4), issue(slot, turn < turns ? TAKEN : NOT_TAKEN);
    }
    pass(4), issue(slot, JUMP);
    if (family == 9) put(11 | slot << 5, 16), put(tail >> 2, 48), wait(slot, 12), put(6 | slot << 10, 16);
    else put(0x21 | slot << 11, 16), put(tail >> 2, family == 12 ? 56 : 48), pass(12), put(0x15 | slot << 15, 20);
    pass(40);
}

int main(int count, char **arguments) {
    family = atoi(arguments[1]);
    uint64_t entry = BASE + strtoull(arguments[2], NULL, 16), tail = BASE + strtoull(arguments[3], NULL, 16);
    put(0x11 | (family == 9 ? 5 << 13 : (family - 8) << 7), 64);
    if (family == 9) nibbles = 0;
    set(0xc342, 0x434f5200);
    mark(2, (uint32_t)BASE), mark(3, BASE >> 32), mark(1, 1 << 20), mark(0, 7 << 2);
    set(0xc, (uint32_t)(entry >> 8)), set(0xd, entry >> 40);
    for (int number = 0; number < atoi(arguments[4]); number++) wave(number % 3, tail, atoi(arguments[5]));
    while (nibbles % 64) put(0, 4);
}
