"""The wide run's tests in Python. The arguments, the method and the output are those of main.c."""

import json
import statistics
import sys
from array import array
from collections.abc import Callable
from functools import partial

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
OTHER = 1 - WORLD.rank

Step = Callable[[], object]


def round_trip(send: Step, receive: Step) -> Step:
    first, second = (send, receive) if WORLD.rank == 0 else (receive, send)
    return lambda: (first(), second())


def step_of(test: str, size: int) -> Step:
    outgoing = array("d", [1.0]) * (size // 8)
    incoming = array("d", outgoing)
    pickled = bytes(outgoing)
    steps: dict[str, Step] = {
        "py-Send": round_trip(
            partial(WORLD.Send, outgoing, OTHER), partial(WORLD.Recv, incoming, OTHER)
        ),
        "py-send": round_trip(
            partial(WORLD.send, pickled, OTHER), partial(WORLD.recv, None, OTHER)
        ),
        "py-Allreduce": partial(WORLD.Allreduce, outgoing, incoming),
        "py-allgather": partial(WORLD.allgather, pickled),
    }
    return steps[test]


def time_batch(step: Step, steps: int) -> float:
    start = MPI.Wtime()
    for _ in range(steps):
        step()
    WORLD.Barrier()
    return float(MPI.Wtime() - start)


def time_test(step: Step, seconds: float) -> float:
    time_batch(step, 2)
    steps = 1
    while (took := WORLD.bcast(time_batch(step, steps))) <= 300e-6:
        steps *= 2
    batches = max(5, int(seconds / took))
    return statistics.median(time_batch(step, steps) for _ in range(batches)) / steps


def main() -> None:
    WORLD.Sendrecv_replace(bytearray(16 << 20), OTHER, source=OTHER)
    for test, size in zip(sys.argv[2::2], map(int, sys.argv[3::2]), strict=True):
        time = time_test(step_of(test, size), float(sys.argv[1]))
        if WORLD.rank == 0:
            print(json.dumps({"test": test, "bytes": size, "p50_us": time * 1e6}), flush=True)


main()
