"""Writes the reference and the launch arguments from their declarations: `make reference`."""

import argparse
from pathlib import Path

import yaml

from bc_policy.cli import build_parser
from bc_policy.nodes.parameters import PARAMETERS, Parameter

ROOT = Path(__file__).parent.parent
NOTICE = "Made by `make reference` from the declarations in the source. Do not edit."


def default_of(parameter: Parameter) -> str:
    default = parameter.default
    return str(default).lower() if isinstance(default, bool) else str(default or "")


def meaning_of(parameter: Parameter) -> str:
    text = parameter.description
    if parameter.choices:
        text += f" One of: {', '.join(parameter.choices)}."
    if type(parameter.default) in (int, float):
        text += " From {:.10g} to {:.10g}.".format(*parameter.bounds)
    return text


def launch_arguments() -> str:
    texts = {
        name: meaning_of(p) + (f" Default: {default_of(p)}." if default_of(p) else "")
        for name, p in PARAMETERS.items()
    }
    return f"# {NOTICE}\n" + yaml.safe_dump(texts, sort_keys=False, allow_unicode=True, width=98)


def verb_section(name: str, verb: argparse.ArgumentParser) -> list[str]:
    lines = [
        f"### `bc_policy {name}`",
        "",
        str(verb.description),
        "",
        "| Argument | Meaning |",
        "| --- | --- |",
    ]
    for action in verb._actions:
        if action.dest not in ("help", "json"):
            value = action.metavar or "|".join(action.choices or [action.dest.upper()])
            words = [*action.option_strings[:1], *([str(value)] if action.nargs != 0 else [])]
            meaning = (action.help or "") + " (required)" * bool(
                action.required and action.option_strings
            )
            lines.append(f"| `{' '.join(words).replace('|', ' or ')}` | {meaning} |")
    return [*lines, ""]


def reference() -> str:
    lines = [
        "# Reference",
        "",
        f"<!-- {NOTICE} -->",
        "",
        "## Parameters",
        "",
        "Each is a launch argument too. [Your own robot](robot.md) lists topics and services.",
        "",
        "| Name | Default | Nodes | Meaning |",
        "| --- | --- | --- | --- |",
    ]
    for name, p in PARAMETERS.items():
        nodes = ", ".join(node.removesuffix("_node") for node in p.nodes)
        lines.append(f"| `{name}` | {default_of(p)} | {nodes} | {meaning_of(p)} |")
    lines += [
        "",
        "## Verbs",
        "",
        "With `--json`, the output is one JSON object. Bad input exits with 2 and one message.",
        "",
    ]
    (verbs,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, verb in verbs.choices.items():
        lines += verb_section(name, verb)
    return "\n".join(lines)


FILES = {ROOT / "config/arguments.yaml": launch_arguments, ROOT / "docs/reference.md": reference}

if __name__ == "__main__":
    for path, make in FILES.items():
        path.write_text(make(), encoding="utf-8")
