"""Measures flightd beside its peers, and checks that their answers agree.

A wrong answer or a failed part makes the exit code 1. A missed target does not. Timed parts run in the order
given, and then the others two at a time. Results are saved by part and seed, and report.md merges all that
the folder holds.
"""

import argparse
import shlex
import signal
import sys
from pathlib import Path

from benchmarks import report, runner
from benchmarks.parts import OPTIONAL, PARTS

HERE = Path(__file__).parent
QUICK_ROWS = 20_000
GROUPS = {
    "all": [name for name in PARTS if name not in OPTIONAL],
    "counts": [name for name, part in PARTS.items() if not part.timed and name not in OPTIONAL],
    "times": [name for name, part in PARTS.items() if part.timed and name not in OPTIONAL],
    "report": [],
}


def list_parts() -> str:
    lines = ["parts, with rough durations on two cores:"]
    lines += [
        f"  {p.name:11}{p.seconds:4} s  {str(p.module.__doc__).splitlines()[0]}" for p in PARTS.values()
    ]
    for group, meaning in {
        "all": "The default: all but spark and cluster (`make spark`), s3 and failover (`make bin/weed`).",
        "counts": f"The parts that a busy machine does not disturb: {', '.join(GROUPS['counts'])}.",
        "times": "The rest of all.",
        "report": "Only merge the saved results.",
    }.items():
        lines.append(f"  {group:11}{sum(PARTS[name].seconds for name in GROUPS[group]):4} s  {meaning}")
    return "\n".join(lines)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        None,
        __doc__,
        list_parts(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", default=["all"])
    add("--quick", action="store_true", help="use tiny inputs, and judge only the answers")
    add("--seed", type=int, default=1, metavar="N", help="of the rows and filters (default: 1)")
    add("--rows", type=int, metavar="N", help="of sales; other sizes follow in proportion (default: 10M)")
    add("--upkeep-rows", type=int, metavar="N", help="that upkeep starts from (default: a fifth of --rows)")
    add(
        "--only",
        default="",
        metavar="REGEX",
        help="limit the parts that have several workloads to those such as sales-2keys-10M",
    )
    add("--details", action="store_true", help="also print the measures behind the figures")
    add("--out", type=Path, metavar="DIR", help="for the results (default: benchmarks/results)")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS and name not in GROUPS]:
        parser.error(f"no part is named {unknown[0]}; choose from {', '.join([*PARTS, *GROUPS])}")
    options.rows = options.rows or (QUICK_ROWS if options.quick else 10_000_000)
    options.upkeep_rows = options.upkeep_rows or options.rows // 5
    if options.rows < QUICK_ROWS or options.upkeep_rows < 100:
        parser.error(f"--rows must be at least {QUICK_ROWS}, and --upkeep-rows at least 100")
    options.out = options.out or HERE / "results" / ("quick" if options.quick else "")
    options.command = shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]])
    return options


def main() -> int:
    options = parse()
    options.out.mkdir(parents=True, exist_ok=True)
    chosen = dict.fromkeys(name for word in options.parts for name in GROUPS.get(word, [word]))
    # SIGTERM must end the running part and write the report, as an interrupt does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        runner.run([PARTS[name] for name in chosen], options)
    finally:
        print(f"The report is {report.write(options.out)}")
    saved = [result for result in report.load(options.out) if result.seed == options.seed]
    if failed := [result.part for result in saved if result.failures and result.part in chosen]:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
