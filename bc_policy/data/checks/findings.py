"""What is wrong with a dataset. Each finding names its episode and the remedy."""

from collections.abc import Iterator

from bc_policy.data.angles import unwrapped
from bc_policy.data.checks import Fault, matrices, told
from bc_policy.data.checks.agreement import opposed_actions, other_routes, track_of
from bc_policy.data.checks.columns import still_columns
from bc_policy.data.checks.commands import command_faults
from bc_policy.data.checks.goals import missed_goals
from bc_policy.data.checks.motion import idle_arm, idle_faults, pose_faults
from bc_policy.data.checks.offsets import offset_faults
from bc_policy.data.checks.outliers import odd_episodes, spike_faults
from bc_policy.data.checks.scales import unit_faults
from bc_policy.data.checks.sensors import missing_sensors, still_sensors
from bc_policy.data.checks.thinning import rows_of, thinned, whole
from bc_policy.data.checks.timing import rates_of, timing_faults
from bc_policy.data.episode import Dataset, Episode, Matrices, gap_threshold

_RATE = 125.0  # Hz; most checks see no more than this,
_MAX_ROWS = 40_000  # and no more than this many rows of an episode


def findings(dataset: Dataset | Matrices) -> list[str]:
    if isinstance(dataset, Matrices):
        found = told(matrices.episode_faults(dataset), matrices.shared_faults(dataset))
        return dataset.notes + found
    dataset = unwrapped(dataset)
    found, moving = list(dataset.notes), []
    faults = [*_recording_faults(dataset)]
    for episode in dataset.episodes:
        found += [f"Episode {episode.name}: {note}." for note in episode.notes]
        if sample := _sample(episode):
            moving.append(sample)
        else:
            still = Fault("the arm never moves", "Training leaves it out; drop it")
            faults.append((episode.name, still))
    faults += _motion_faults(dataset, moving)
    shared: list[Fault] = []
    if moving:
        shared += [*still_columns(dataset, moving), *still_sensors(dataset, moving)]
        shared += idle_arm(moving)
    return found + told(faults, shared)


def _sample(episode: Episode) -> Episode | None:
    """Some rows that have all their positions, if the arm moves in them."""
    sample = thinned(episode, min(max(_RATE * episode.duration, 100), _MAX_ROWS))
    if not sample.moves:
        return None
    known = whole(sample.q)
    return rows_of(sample, slice(None) if known.all() else known)  # without what `moves` cached


def _recording_faults(dataset: Dataset) -> Iterator[tuple[str, Fault]]:
    for episode, (rate, usual) in zip(dataset.episodes, rates_of(dataset.episodes)):
        gap = gap_threshold(episode.time)
        for fault in (
            *timing_faults(episode, rate, usual, gap),
            *spike_faults(dataset, episode, gap),
            *missing_sensors(dataset, episode),
        ):
            yield episode.name, fault


def _motion_faults(dataset: Dataset, episodes: list[Episode]) -> Iterator[tuple[str, Fault]]:
    sound = []  # kinematics mean nothing in the wrong units
    for episode in episodes:
        if not (faults := [*unit_faults(dataset, episode)]):
            sound.append(episode)
            faults += [*pose_faults(dataset, episode), *offset_faults(dataset, episode)]
        for fault in (*faults, *idle_faults(episode), *command_faults(dataset, episode)):
            yield episode.name, fault
    yield from missed_goals(dataset, sound)
    yield from odd_episodes(episodes)
    tracks = [track_of(dataset, episode) for episode in episodes]
    opposed = dict(opposed_actions(tracks))
    yield from (dict(other_routes(tracks)) | opposed).items()
