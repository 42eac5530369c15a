"""What launch arguments and config files mean, for the launch files and `bc_policy check` alike.

It imports neither launch nor bc_policy, since each of the two may lack the other.
"""

from pathlib import Path

import yaml

CONFIG = Path(__file__).parent.parent / "config"
PARAMETERS = yaml.safe_load((CONFIG / "arguments.yaml").read_text(encoding="utf-8"))
ROBOTS = {path.stem: path for path in sorted(CONFIG.glob("robots/*.yaml"))}
OF_LAUNCH = {
    "sim": "Bring up the simulated arm. Default: false.",
    "namespace": "The nodes' namespace. With sim, default: sim.",
    "config": "A parameter file like config/example.yaml.",
    "robot": f"A ready config: {', '.join(ROBOTS)}.",
    "viewer": "Show the arm and its goal in a window. Default: false.",
    "use_sim_time": "Follow a simulator's /clock. Default: false.",
}
DESCRIPTIONS = OF_LAUNCH | PARAMETERS
MAX_CONFIG_BYTES, MAX_DEPTH, MAX_ALIASES = 2**20, 16, 16


def is_true(name: str, value: str) -> bool:
    """Read a switch, which is off if it was left empty."""
    if value.lower() not in ("", "true", "false"):
        raise ValueError(f"Unknown {name} value {value!r}. Choose from: true, false.")
    return value.lower() == "true"


def _excess(path: Path) -> str:
    """Say which limit a YAML file is past. Loading recurses, and aliases multiply its size."""
    if path.stat().st_size > MAX_CONFIG_BYTES:
        return f"is larger than {MAX_CONFIG_BYTES >> 20} MiB"
    depth = aliases = 0
    for event in yaml.parse(path.read_bytes(), yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > MAX_DEPTH:
            return f"is nested more than {MAX_DEPTH} deep"
        if aliases > MAX_ALIASES:
            return f"has more than {MAX_ALIASES} aliases"
    return ""


def read_config(name: str | Path) -> dict:
    """launch only warns of a missing file, and ignores a section with the wrong name."""
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise ValueError(f"The config file {path} does not exist.")
    excess = ""
    try:
        if not (excess := _excess(path)):
            content = yaml.safe_load(path.read_bytes())
            if list(content) == ["/**"]:
                return dict(content["/**"]["ros__parameters"] or {})
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not YAML: {' '.join(str(error).split())}") from error
    except (TypeError, KeyError, ValueError):
        pass
    if excess:
        raise ValueError(f"{path} {excess}, which is the limit. See {CONFIG / 'example.yaml'}.")
    raise ValueError(f"{path} must have the one section /**, as {CONFIG / 'example.yaml'} has.")


def chosen_parameters(given: dict[str, str]) -> dict[str, str]:
    """The robot's config, then the user's, then the arguments. Later ones win."""
    if given["robot"] and given["robot"] not in ROBOTS:
        raise ValueError(f"Unknown robot {given['robot']!r}. Choose from: {', '.join(ROBOTS)}.")
    values = {}
    for file in filter(None, (ROBOTS.get(given["robot"]), given["config"])):
        values |= {
            name: "" if value is None else str(value) for name, value in read_config(file).items()
        }
    return values | {name: given[name] for name in (*PARAMETERS, "use_sim_time") if given[name]}


def read_arguments(given: dict[str, str]) -> tuple[dict[str, str], str, bool, bool]:
    """Return the nodes' parameters and namespace, and whether to simulate and to show the arm."""
    if unknown := [name for name in given if name not in DESCRIPTIONS]:
        raise ValueError(
            f"Unknown argument {unknown[0]!r}. Choose from: {', '.join(DESCRIPTIONS)}."
        )
    given = dict.fromkeys(DESCRIPTIONS, "") | given
    values, simulated = chosen_parameters(given), is_true("sim", given["sim"])
    if "use_sim_time" in values:
        values["use_sim_time"] = str(is_true("use_sim_time", values["use_sim_time"])).lower()
    namespace = given["namespace"] or ("sim" if simulated else "")
    return values, namespace, simulated, is_true("viewer", given["viewer"])
