"""Datasets and policies, each described twice: as values for programs, and as lines for people."""

from collections.abc import Iterable
from typing import Any

from bc_policy.control.network import COSINE
from bc_policy.control.policy import Policy
from bc_policy.control.sensors import CAMERA_KINDS, Sensor
from bc_policy.data.checks.timing import rate_of
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.errors import counted, listing
from bc_policy.learn.stability import NEUTRAL, is_stable
from bc_policy.report.units import (
    input_units,
    output_units,
    sensor_units,
    watched_units,
    with_units,
)

Summary = tuple[dict[str, Any], list[str]]

FAMILIAR_TITLES = ("input", "least", "greatest", "margin", "unit")

_MAX_FAMILIAR = 32  # rows in a terminal
_FEATURES = {
    "state": "the state itself",
    "tip": "features that the arm's Jacobian makes of the way to the goal",
    "path": "features of the taught path, and of the way back onto it",
    "guided": "features of a path that is bent to where the objects began",
    "scene": "what is sensed, as seen from the tip, and give the tip's velocity",
}


def _sensor_line(sensor: Sensor) -> str:
    if sensor.kind in CAMERA_KINDS:
        return f"Camera {sensor.topic}: {sensor.kind} frames."
    return (
        f"Sensor {sensor.topic}: {listing(with_units(sensor.columns, sensor_units([sensor])), 8)}."
    )


def describe_data(data: Dataset | Matrices) -> Summary:
    from bc_policy.data.checks.findings import findings  # slow to load

    lines = [f"{counted(len(data.episodes), 'episode')}, {data.frames} frames."]
    joints: list[str] = []
    found = findings(data)
    if isinstance(data, Matrices):
        lines.append(
            f"Plain matrices: {data.states.shape[1]} state columns, "
            f"{data.actions.shape[1]} action columns."
        )
        joints = data.state_names
        if joints:
            lines += [f"State: {listing(joints)}.", f"Action: {listing(data.action_names)}."]
    else:
        joints = data.joints
        lines.append(f"Joints: {listing(joints)}.")
        lines.append(f"Tip: {data.tip_link}." if data.urdf else "No URDF, so no tip and no goals.")
        lines.append(f"Actions: {data.action_space}" + ", and a gripper" * bool(data.gripper) + ".")
        lines += map(_sensor_line, data.sensors)
        lines += [
            f"  {e.name}: {e.duration:6.1f} s, {len(e.time):6d} frames, {rate_of(e):4.0f} Hz"
            + ", with a goal" * e.has_goal
            for e in data.episodes
        ]
    values = {
        "episodes": len(data.episodes),
        "frames": data.frames,
        "joints": joints,
        "duration_s": data.duration,
        "findings": found,
    }
    return values, lines + (found or ["No findings."])


def describe_training(policy: Policy) -> list[str]:
    if not (summary := policy.training):
        return [f"{policy.model}, with no record of its training."]
    preset = f", {summary['preset']} preset" if summary["preset"] else ""
    lines = [
        f"{policy.model}{preset}: {summary['samples']} samples from "
        f"{counted(summary['episodes'], 'episode')}."
    ]
    errors = f"Mean squared error: {summary['train_mse']:.3g} in training"
    if "validation_mse" in summary:
        errors += f", {summary['validation_mse']:.3g} held out"
    lines.append(errors + (f"; λ = {summary['l2']:.3g}." if "l2" in summary else "."))
    if "replays" in summary:
        which = "held-out episodes" if "validation_mse" in summary else "episodes"
        lines.append(
            f"In closed loop on an ideal arm, it completed {summary['replays_reached']} of "
            f"{summary['replays']} {which} from their starts."
        )
    if "choice" in summary:
        lines.append(summary["choice"])
    if (radius := summary.get("spectral_radius")) is not None:
        verdict = "neither grow nor shrink" if abs(radius - 1) < NEUTRAL else "shrink"
        lines.append(
            f"Near the demonstrations' ends, the closed loop's spectral radius is {radius:.4f}: "
            f"errors {verdict if is_stable(radius) else 'grow, so it is unstable'}."
        )
    if policy.setting and policy.setting.goal_size and not policy.setting.needs_goal:
        lines.append("Taught without goals: given none, it goes to where a demonstration ended.")
    if policy.setting and (servo := policy.setting.servo) and servo.is_soft:
        lines.append(
            f"The arm's servos sag or stick, so position targets may lead it by up to "
            f"{max(servo.lead):.2f} rad."
        )
    if tuned := summary.get("finetuned"):
        lines.append(f"It was then fine-tuned on {tuned['task']}, for {tuned['rounds']} rounds.")
    return lines + summary["notes"]


def describe_policy(policy: Policy) -> Summary:
    values = policy.training | {
        "joints": policy.setting.joints if policy.setting else [],
        "inputs": policy.inputs,
        "input_units": input_units(policy),
        "familiar": [dict(zip(FAMILIAR_TITLES, row)) for row in familiar_rows(policy)],
        "findings": policy.training.get("notes", []),
    }
    lines = [*describe_training(policy), f"Inputs: {listing(policy.inputs)}."]
    lines += map(_sensor_line, policy.setting.sensors if policy.setting else [])
    lines.append(describe_network(policy))
    if errors := errors_by_output(policy):
        lines.append("Root mean square errors, beside each action's own spread:")
        lines += _table(errors, [*zip(policy.outputs, *errors.values(), output_units(policy))])
    if rows := familiar_rows(policy):
        lines += [describe_margins(policy), *_table(FAMILIAR_TITLES[1:-1], rows[:_MAX_FAMILIAR])]
        if len(rows) > _MAX_FAMILIAR:
            lines.append(f"  and {len(rows) - _MAX_FAMILIAR} more; --json and --html have them all")
    return values, lines


def _table(titles: Iterable[str], rows: list[tuple]) -> list[str]:
    """Each row is a name, a number for each title, and a unit."""
    width = max(len(row[0]) for row in rows)
    return [" " * (width + 2) + "".join(f"{title:>11}" for title in titles)] + [
        f"  {name:{width}}" + "".join(f"{x:11.3g}" for x in row) + f"  ({unit})"
        for name, *row, unit in rows
    ]


def describe_network(policy: Policy) -> str:
    network, features = policy.network, policy.features
    sizes = [network.layers[0][0].shape[1], *(len(bias) for _, bias in network.layers)]
    text = f"Its layers ({' → '.join(map(str, sizes))}) take {_FEATURES[features.kind]}."
    if features.custom:
        text += f" The function {features.custom} adds {features.added} of their inputs."
    if network.memory:
        period = policy.setting.memory_period_s if policy.setting else 0.0
        text += f" They also take a memory of {sizes[0] - network.input_size} numbers, which steps "
        text += f"every {period:g} s." if period else "with each row."
    text += " The hidden layer is random Fourier features." * (network.activation == COSINE)
    if network.modes > 1:
        text += f" They score {network.modes} candidates, and the best is taken."
    return text


def describe_margins(policy: Policy) -> str:
    text = "A state is far from the demonstrations once one input is a margin outside its range."
    return text + " Under way, joints get more room." * bool(policy.setting)


def familiar_rows(policy: Policy) -> list[tuple]:
    """For each watched input, what `FAMILIAR_TITLES` name."""
    if (known := policy.familiar) is None:
        return []
    rows = zip(known.names, known.low, known.high, known.margins, watched_units(policy))
    return [row for row, margin in zip(rows, known.margins) if margin > 0]


def errors_by_output(policy: Policy) -> dict[str, list[float]]:
    """Whichever columns the training summary holds, each with a number for each output."""
    details = policy.training.get("details", {})
    columns = {
        "training": policy.training.get("sigma"),
        "held out": details.get("validation_sigma"),
        "spread": details.get("action_spread"),
    }
    return {title: column for title, column in columns.items() if column}
