"""Pickled objects, which mpi4py receives through matched probes, and a buffer."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD


def exchange(step):
    peer = 1 - world.rank
    world.sendrecv({"step": step}, dest=peer, source=peer)
    world.Sendrecv_replace(array("d", [step] * 4), dest=peer, source=peer)
    world.Barrier()  # /* waits */


for step in range(5):
    exchange(step)
