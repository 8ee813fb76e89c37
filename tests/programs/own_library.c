/* Built twice for own.cpp, with NAME as own_shared and as own_late. */
static volatile int offset = 1000;

__attribute__((noipa)) static int own_hidden(int n) { return n + 2 * offset; }

int NAME(int n) { return own_hidden(n) + 1; }
