/* A library whose `work` burns CPU time in the function NAME, below a frame of ROOM bytes. */
#include "burn.h"

FRAME void NAME(void) {
    volatile char room[ROOM];
    room[0] = 0;
    BURN(200 + room[0]);
}

void work(void) { NAME(); }
