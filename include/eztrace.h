/* EZTrace's calls, for a program that is rebuilt where only hetscope is installed. MIT licence. */
#ifndef HETSCOPE_EZTRACE_H
#define HETSCOPE_EZTRACE_H

#include "hetscope.h"

HETSCOPE_INLINE void hetscope_start_(void) {
#ifdef __x86_64__
    /* A program that refers to this symbol starts with its recording paused. */
    __asm__ __volatile__(".weak eztrace_start\n\tcmpq $0, eztrace_start@GOTPCREL(%%rip)" ::: "cc");
#endif
    hetscope_resume();
}

#define eztrace_start() hetscope_start_()
#define eztrace_stop() hetscope_pause()
#define eztrace_pause() hetscope_pause()
#define eztrace_resume() hetscope_resume()
#define eztrace_enter_event(name, colour) hetscope_begin(name)
#define eztrace_leave_event() hetscope_end()

#endif
