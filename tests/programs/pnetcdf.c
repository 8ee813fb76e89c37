/* Each rank writes its row of one variable, three times. */
#include "mpi_cases.h"
#include <pnetcdf.h>

int main(void) {
    int file, dimensions[2], variable;
    double row[4] = {0};
    initialize(MPI_THREAD_SINGLE);
    CHECK(ncmpi_create(WORLD, "field.nc", NC_CLOBBER, MPI_INFO_NULL, &file) == NC_NOERR);
    ncmpi_def_dim(file, "rank", size, &dimensions[0]);
    ncmpi_def_dim(file, "x", 4, &dimensions[1]);
    ncmpi_def_var(file, "field", NC_DOUBLE, 2, dimensions, &variable);
    ncmpi_enddef(file);
    MPI_Offset start[] = {rank, 0}, shape[] = {1, 4};
    for (int step = 0; step < 3; step++)
        CHECK(ncmpi_put_vara_double_all(file, variable, start, shape, row) == NC_NOERR);
    CHECK(ncmpi_close(file) == NC_NOERR);
}
