"""Runs parts in processes of their own, so that one that crashes or hangs costs no other its results."""

import argparse
import contextlib
import hashlib
import multiprocessing
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import environment, report
from benchmarks.figures import Result
from benchmarks.parts import Part
from benchmarks.run import Run

# Raise it when a generator or a peer's stored table changes.
CACHE_FORMAT = 1
# A part is stopped after this many times its usual duration, and the seconds to fill its share of the cache.
PATIENCE, FILLING_SECONDS = 3, 300


def lasting_cache() -> Path:
    """Returns a folder that holds only what today's generators and peers made."""
    stamp = hashlib.sha256(environment.versions(environment.PEERS).encode()).hexdigest()
    folder = Path(__file__).parent / ".cache" / f"{CACHE_FORMAT}-{stamp[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    for other in folder.parent.iterdir():
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)
    return folder


def blank_result(part: Part, options: argparse.Namespace) -> Result:
    method, ran = str(part.module.__doc__), environment.describe()
    return Result(part.name, method, options.command, options.seed, options.rows, options.quick, ran)


def run_parts(parts: Sequence[Part], options: argparse.Namespace, cache: Path, shared: Path) -> None:
    # The parent ends this group, and so every server and client that a part has left.
    os.setpgrp()
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    for part in parts:
        result, start = blank_result(part, options), time.perf_counter()
        sizes = options.rows, options.upkeep_rows
        run = Run(options.quick, options.seed, *sizes, options.only, cache, shared, result)
        with run.step("the part"):
            part.module.measure(run)
        result.seconds = time.perf_counter() - start
        result.save(options.out)
        verdict = "FAILED" if result.failures else "answers agree"
        print(f"{part.name}: {verdict} ({result.seconds:.0f} s)", flush=True)
        if not options.quick:
            report.compare_with_delta(result, report.load(options.out))
            print(f"\n{report.figures(result)}\n", flush=True)
            if options.details and result.details:
                print(f"{report.table(result.details)}\n", flush=True)


def supervise(shares: Sequence[tuple[Sequence[Part], Path, Path]], options: argparse.Namespace) -> None:
    """Runs each share of the parts, with its cache and its shared folder, in a process."""
    parts = [part for share in shares for part in share[0]]
    for part in parts:
        # This stands unless the part comes to an end.
        result = blank_result(part, options)
        result.failures.append("the part crashed, was interrupted or ran out of time")
        result.save(options.out)
    context = multiprocessing.get_context("spawn")
    workers = [context.Process(target=run_parts, args=(some, options, *folders)) for some, *folders in shares]
    scale = max(options.rows / 10_000_000, options.upkeep_rows / 2_000_000, 1)
    deadline = time.monotonic() + FILLING_SECONDS + PATIENCE * scale * sum(part.seconds for part in parts)
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(deadline - time.monotonic())
    finally:
        for worker in workers:
            if worker.pid:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(worker.pid, signal.SIGKILL)
                worker.join()


def halves(parts: Sequence[Part]) -> list[list[Part]]:
    """Divides parts between two processes, so that both take about as long."""
    shares: list[list[Part]] = [[], []]
    for part in sorted(parts, key=lambda part: -part.seconds):
        min(shares, key=lambda share: sum(other.seconds for other in share)).append(part)
    return [share for share in shares if share]


def run(parts: Sequence[Part], options: argparse.Namespace) -> None:
    """Runs the timed parts one by one. The others, and all those of a quick run, go two at a time."""
    with contextlib.ExitStack() as stack:

        def temporary(parent: Path | None = None) -> Path:
            folder = tempfile.TemporaryDirectory(prefix="run-", dir=parent, ignore_cleanup_errors=True)
            return Path(stack.enter_context(folder))

        if options.quick:
            return supervise([(some, temporary(), temporary()) for some in halves(parts)], options)
        shared = temporary(cache := lasting_cache())
        for part in parts:
            if part.timed:
                supervise([([part], cache, shared)], options)
        supervise([(some, cache, shared) for some in halves([p for p in parts if not p.timed])], options)
