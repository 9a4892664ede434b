"""Loads MPI privately, as an extension module does. verbs_spy.c must be preloaded."""

import ctypes
import os
import sys

WORLD = 0x44000000

mpi = ctypes.CDLL(sys.argv[1], os.RTLD_LOCAL)
rank = ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
for _ in range(10):
    mpi.MPI_Barrier(WORLD)
if rank.value == 0:
    ctypes.CDLL(None).report_verbs()
    print("passed")
mpi.MPI_Finalize()
