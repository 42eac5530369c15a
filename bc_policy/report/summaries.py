"""Datasets and policies, each described twice: as values for programs, and as lines for people."""

from typing import Any

from bc_policy.control.policy import Policy
from bc_policy.data.episode import Dataset, Matrices
from bc_policy.errors import listing
from bc_policy.learn.stability import NEUTRAL, is_stable
from bc_policy.report.checks.timing import rate_of
from bc_policy.report.findings import findings
from bc_policy.report.units import output_units

Summary = tuple[dict[str, Any], list[str]]


def describe_data(data: Dataset | Matrices) -> Summary:
    lines = [f"{len(data.episodes)} episodes, {data.frames} frames."]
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
        lines += [f"Sensor {s.topic}: {listing(s.columns, 8)}." for s in data.sensors]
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
        f"{policy.model}{preset}: {summary['samples']} samples from {summary['episodes']} episodes."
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
    return lines + summary["notes"]


def describe_policy(policy: Policy) -> Summary:
    values = policy.training | {
        "joints": policy.setting.joints if policy.setting else [],
        "inputs": policy.inputs,
        "findings": policy.training.get("notes", []),
    }
    lines = [*describe_training(policy), f"Inputs: {listing(policy.inputs)}."]
    if errors := errors_by_output(policy):
        lines.append("Root mean square errors, beside each action's own spread:")
        width = max(map(len, policy.outputs))
        lines.append(" " * (width + 2) + "".join(f"{title:>11}" for title in errors))
        for name, unit, *row in zip(policy.outputs, output_units(policy), *errors.values()):
            lines.append(f"  {name:{width}}" + "".join(f"{x:11.3g}" for x in row) + f"  ({unit})")
    return values, lines


def errors_by_output(policy: Policy) -> dict[str, list[float]]:
    """Whichever columns the training summary holds, each with a number for each output."""
    details = policy.training.get("details", {})
    columns = {
        "training": policy.training.get("sigma"),
        "held out": details.get("validation_sigma"),
        "spread": details.get("action_spread"),
    }
    return {title: column for title, column in columns.items() if column}
