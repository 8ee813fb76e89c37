/* Calls that headers rename when fortified or with 64-bit offsets, and variadic ones. */
#include "common.h"
#include <fcntl.h>
#include <sys/stat.h>

int main(void) {
    char buffer[64];
    struct stat about;
    volatile size_t size = 4;
    volatile int flags = O_RDONLY;
    umask(0);
    int fd = open("data", O_RDWR | O_CREAT, 0641);
    CHECK(fstat(fd, &about) == 0 && (about.st_mode & 0777) == 0641);
    CHECK(pwrite(fd, "one\ntwo\nsix\n", 12, 0) == 12 && lseek(fd, 0, SEEK_SET) == 0);
    CHECK(read(fd, buffer, size) == 4 && pread(fd, buffer, size, 4) == 4);
    CHECK(open("data", flags) > 0 && openat(AT_FDCWD, "data", flags) > 0);
    FILE *file = fopen("data", "r");
    CHECK(fread(buffer, 1, size, file) == 4 && fread_unlocked(buffer, size, size / 4, file) == 1);
    CHECK(fgets(buffer, size, file));
    printf("%d %d %d %d %d %d %d %s %.1Lf\n", 1, 2, 3, 4, 5, 6, 7, "eight", 9.5L);
    fprintf(stdout, "%g %g %g %g %g %g %g %g %g %g %d\n", .5, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10);
}
