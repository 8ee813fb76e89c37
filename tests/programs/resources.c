/* Known amounts of I/O and memory. The heap peaks at 5 MB from two sites, and one of them leaks. */
#include "common.h"
#include <fcntl.h>
#include <string.h>

int main(int argc, char **argv) {
    static char block[1000];
    int folder = open(".", O_RDONLY), fd = openat(folder, argc > 1 ? argv[1] : "data", O_RDWR | O_CREAT, 0600);
    int twin = dup(fd);
    for (int i = 0; i < 30; i++) CHECK(write(i % 2 ? fd : twin, block, 1000) == 1000);
    for (int i = 0; i < 4; i++) CHECK(pread(fd, block, 500, 0) == 500);
    CHECK(close(fd) == 0 && close(twin) == 0);
    FILE *log = fopen("log", "w");
    CHECK(fwrite(block, 1, 700, log) == 700 && fclose(log) == 0);

    for (int i = 0; i < 10; i++) CHECK(malloc(100000)); /* leaks */
    char *grown = NULL;
    for (int i = 1; i <= 4; i++) CHECK((grown = realloc(grown, i * 1000000))); /* grows */
    free(grown);
    free(malloc(2000000));
    puts("done");
}
