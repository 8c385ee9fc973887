"""Runs a copy of dsh that has a trap at the start of each function, and notes which are reached.

Usage: tracer.py ORIGINAL TRAPPED NOTES [ARGUMENT...]. It needs x86-64 Linux.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

TRACE_ME, PEEK, PEEK_USER, POKE, POKE_USER, CONTINUE, SET_OPTIONS = 0, 1, 3, 4, 6, 7, 0x4200
FOLLOW_FORKS_THREADS_AND_EXECS = 0x1E
RIP = 16 * 8
ALL_CHILDREN = 0x40000000

libc = ctypes.CDLL(None)
libc.ptrace.argtypes = [ctypes.c_long] * 4
libc.ptrace.restype = ctypes.c_long


def offset_in_file(pid: int, address: int) -> int:
    for mapping in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, _, offset = mapping.split()[:3]
        start, end = (int(it, 16) for it in span.split("-"))
        if start <= address < end:
            return address - start + int(offset, 16)
    raise ProcessLookupError


def step_back(pid: int, original: bytes) -> int:
    """Puts back the byte that the trap took the place of, and returns its offset."""
    address = libc.ptrace(PEEK_USER, pid, RIP, 0) - 1
    offset = offset_in_file(pid, address)
    word = libc.ptrace(PEEK, pid, address, 0)
    libc.ptrace(POKE, pid, address, word & ~0xFF | original[offset])
    libc.ptrace(POKE_USER, pid, RIP, address)
    return offset


def main(original: str, trapped: str, notes: str, *arguments: str) -> int:
    first = os.fork()
    if not first:
        libc.ptrace(TRACE_ME, 0, 0, 0)
        os.execv(trapped, [trapped, *arguments])
    os.waitpid(first, 0)
    libc.ptrace(SET_OPTIONS, first, 0, FOLLOW_FORKS_THREADS_AND_EXECS)
    libc.ptrace(CONTINUE, first, 0, 0)
    code, result = Path(original).read_bytes(), 1
    with open(notes, "a", buffering=1) as reached, contextlib.suppress(ChildProcessError):
        while True:
            pid, status = os.waitpid(-1, ALL_CHILDREN)
            if not os.WIFSTOPPED(status):
                result = os.waitstatus_to_exitcode(status) if pid == first else result
                continue
            number, event = os.WSTOPSIG(status), status >> 16
            if number == signal.SIGTRAP and not event:
                with contextlib.suppress(OSError):  # it has been killed meanwhile
                    print(step_back(pid, code), file=reached)
            libc.ptrace(
                CONTINUE, pid, 0, 0 if number in (signal.SIGTRAP, signal.SIGSTOP) else number
            )
    return result


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
