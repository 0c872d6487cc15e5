"""The command line: picks the benchmarks, runs them and prints the table."""

import argparse
import asyncio
import importlib
import pkgutil
import signal
import sys
from types import ModuleType

from benchmarks import cases
from benchmarks.cases import renders, scale
from benchmarks.harness import hardware, programs, rows
from benchmarks.harness.failure import Failed
from benchmarks.harness.run import Run

_ROUNDS, _QUICK_ROUNDS = 3, 1
_CHOICES = {"app": "renders", "part": "scale", "kills": "faults"}
"""The options that belong to one benchmark."""
_QUICK_NOTE = "This was a `--quick` run: it shows that the benchmarks work, and its figures are not for quoting."


def main() -> int:
    options = _options()
    chosen = {name: importlib.import_module(f"{cases.__name__}.{name}") for name in options.names}
    try:
        if sys.platform != "linux":
            raise Failed("the benchmarks need Linux, to pin processes to cores and to count their CPU")
        programs.require(need for case in chosen.values() for need in case.NEEDS)
        return asyncio.run(_report(chosen, options))
    except Failed as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, asyncio.CancelledError):
        return 130


def _options() -> argparse.Namespace:
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser("python -m benchmarks", description="Measures truepage against its baselines.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)} (default: all)")
    parser.add_argument("--rounds", type=int, metavar="N", help=f"interleaved rounds (default: {_ROUNDS})")
    parser.add_argument("--quick", action="store_true", help="small and short, to see that the benchmarks work")
    parser.add_argument("--app", choices=list(renders.APPS), help="the one app that `renders` measures (default: all)")
    parser.add_argument("--part", choices=scale.PARTS, help="the one part that `scale` measures (default: all)")
    parser.add_argument("--kills", type=int, metavar="N", help="how many kills `faults` makes (default: 80)")
    options = parser.parse_args()
    options.names = [name.replace("-", "_") for name in options.names]
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark is named {unknown[0]}; the names are {', '.join(known)}")
    if options.rounds is None:
        options.rounds = _QUICK_ROUNDS if options.quick else _ROUNDS
    for count in ("rounds", "kills"):
        if getattr(options, count) is not None and getattr(options, count) < 1:
            parser.error(f"--{count} must be at least 1")
    options.names = options.names or known
    for choice, name in _CHOICES.items():
        if getattr(options, choice) is not None and options.names != [name]:
            parser.error(f"--{choice} goes with the benchmark `{name}` alone")
    return options


async def _report(chosen: dict[str, ModuleType], options: argparse.Namespace) -> int:
    """One benchmark's failure doesn't cost the others their rows."""
    # The servers have sessions of their own, so only our unwinding stops them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    rounds, quick, choices = options.rounds, options.quick, {choice: getattr(options, choice) for choice in _CHOICES}
    measured, failures = [], []
    for name, case in chosen.items():
        try:
            async with Run.start(name, rounds, quick, **choices) as run:
                measured += await case.measure(run)
        except Failed as failure:
            failures.append(f"error: {name} failed: {failure}")
    if measured:
        print(rows.table(measured))
        print(f"\n{hardware.describe()} Median and range of {rounds} round{'s' if rounds > 1 else ''}.")
        if quick:
            print(f"\n{_QUICK_NOTE}")
    for message in failures:
        print(message, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
