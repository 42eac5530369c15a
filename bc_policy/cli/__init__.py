"""The `bc_policy` command.

Each verb is a module with `add_arguments(parser)` and `run(arguments)`. Its docstring is its help.
It imports what is slow to load only inside `run`.
"""

import argparse
import io
import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import NoReturn

from bc_policy.cli._progress import at_work
from bc_policy.errors import InputError, printable, run_program
from bc_policy.learn.ranks import ranks

_SHARED = ("train", "finetune", "dagger")  # under torchrun, the first process runs any other alone
_TALKING = ("check", "console", "demo")  # these say themselves what they are doing


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="bc_policy", description="Teach a robot arm by demonstration.")
    verbs = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    for file_name in sorted(set(os.listdir(__path__[0])) - {"common.py"}):
        if file_name.startswith(("_", ".")) or not file_name.endswith(".py"):
            continue
        module = import_module(f"{__name__}.{file_name[:-3]}")
        name = file_name[:-3].rstrip("_")
        verb = verbs.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(verb)
        verb.add_argument("--json", action="store_true", help="print the result as one JSON object")
        verb.set_defaults(run=module.run, verb=name)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    def program() -> int:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the locale
        given = sys.argv[1:] if argv is None else argv
        arguments = build_parser().parse_args(given or ["--help"])
        leads = ranks().own == 0
        if not (leads or arguments.verb in _SHARED):
            return 0
        with at_work(arguments.verb) if leads and arguments.verb not in _TALKING else nullcontext():
            result = arguments.run(arguments)
        if leads:
            lines = [json.dumps(result.values)] if arguments.json else result.lines
            print("\n".join(map(printable, lines)))
        return result.status

    return run_program("bc_policy", program)


def train_policy() -> int:
    return main(["train", *sys.argv[1:]])
