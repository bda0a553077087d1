"""What a run keeps of a trace's threads: each one's segments of work, with what it waited for and who woke it.

Times are in steps, on a machine with a core for each thread. A step is an instruction, or 16 bytes of a `rep`.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Literal, Self

from pydantic import model_validator

from zkprof.datafiles import Record

THREADS_FILE = "threads.json"
MOST_SEGMENTS = 2**14
STEPS_PER_S = 8e9  # on the clock that the program sees, as on a core of 3 to 4 GHz
LONGEST_NAP = 2**20  # in steps: a sleep up to this long lasts as long as it should
NO_THREAD = -1


class Wait(IntEnum):
    """As in native/pacing.h."""

    NONE = 0
    START = 1  # to be made
    FUTEX = 2  # a lock, a condition or a join
    POLL = 3  # epoll, an eventfd or a socket
    PIPE = 4
    EXIT = 5  # of a child process
    TIMER = 6
    OTHER = 7


class Role(IntEnum):
    WORK = 0
    SPINNING = 1  # a wait that yields, pauses or polls
    NAMING = 2  # of JIT code, which only a trace asks for


class ThreadRecord(Record):
    """Each column has an entry for each segment. They go by thread, then by time."""

    format: Literal[1] = 1
    kernels: tuple[str, ...]
    thread: tuple[int, ...]  # numbered as they began
    gap: tuple[int, ...]  # since the end of the thread's last segment, or since the trace began
    steps: tuple[int, ...]
    kernel: tuple[int, ...]  # a place in `kernels`
    role: tuple[int, ...]
    side: tuple[int, ...]  # 1 between the marks
    wait: tuple[int, ...]  # that the segment ends
    waker: tuple[int, ...]
    idle_us: tuple[int, ...]  # of a timer's wait, while no thread could run

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        columns = [value for name, value in self if name not in ("format", "kernels")]
        if len(set(map(len, columns))) > 1 or max(self.kernel, default=0) >= max(len(self.kernels), 1):
            raise ValueError("its columns do not agree")
        return self


def threads_in(raw: Mapping[str, str]) -> ThreadRecord | None:
    return ThreadRecord.model_validate_json(raw[THREADS_FILE]) if THREADS_FILE in raw else None
