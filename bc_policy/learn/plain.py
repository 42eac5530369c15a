"""The default recipe for plain matrices, of which nothing is known but the numbers."""

from dataclasses import replace

import numpy as np

from bc_policy.control.network import Network
from bc_policy.data.episode import Matrices
from bc_policy.errors import InputError, listing
from bc_policy.learn import AUTO, CLOSED_FORM
from bc_policy.learn.candidates import PHASES, Candidates
from bc_policy.learn.columns import (
    Points,
    copied_velocities,
    find_points,
    is_motion,
    lagged_copies,
    varying,
)
from bc_policy.learn.fit import Fit, Options, has_torch
from bc_policy.learn.fitted_dynamics import fit_dynamics
from bc_policy.learn.moments import Moments
from bc_policy.learn.trials import Judge, Trial, fold_rows, sample, winner

_WIDTHS = 1.0, 0.3  # of the Fourier features' kernel, as shares of the inputs' spread
_LARGEST = 1e30  # networks train in single precision
_NEGLIGIBLE = 1e-3  # of each action's variance
_SMALL_COLUMN = 0.5  # of the usual spread
_SMALL_UNITS = 0.8  # standardising must bring the held-out error down to this share
_NEEDED = 0.25  # and lagged copies the drift


def fit_plain(data: Matrices, options: Options) -> Fit:
    """Try candidates on held-out episodes, and train the winner on all of them."""
    probe, width = sample(data), data.states.shape[1]
    folds = Moments.of(probe.states, probe.actions, fold_rows(probe))
    whole = folds.joined() if probe.frames == data.frames else Moments.of(data.states, data.actions)
    ranges = np.array((whole.low, whole.high))
    if np.abs(ranges).max() > _LARGEST:
        raise InputError(f"The data holds numbers too large to fit: over {_LARGEST:g}.")
    used = varying(ranges[:, :width])
    if not used.any():
        constant = np.zeros((data.actions.shape[1], width)), whole.centred[0][0, width:]
        choice = "Chose the mean action, as the state never varies."
        return Fit(Network([constant]), {"model": "ridge", "choice": choice}, moments=whole)
    if options.model == AUTO and options.l2 is not None:
        options = replace(options, model="ridge")

    lags, velocities, points, judge = {}, [], None, Judge(probe, None, folds)
    present = used.copy()
    if is_motion(probe):
        lags, velocities = lagged_copies(probe), copied_velocities(probe)
        used[velocities] = present[[*velocities, *lags]] = False
        points = find_points(probe, present)
        judge = Judge(probe, fit_dynamics(probe, lags, points), folds)
    candidates, ridge = _choose_inputs(whole, present, used, judge, options)
    trials = _trials(candidates, ridge, points)
    best, fit = judge.finish(trials, data)

    fit.moments = whole
    fit.summary |= {"model": best.model, "choice": _choice(best, trials, judge, options)}
    if len(best.squares):
        fit.summary["validation_mse"] = float(best.squares.mean())
        fit.details |= {
            "validation_sigma": np.sqrt(best.squares).tolist(),
            "candidates": [[trial.title, trial.score, trial.radius] for trial in trials],
        }
    if best.radius is not None:
        fit.summary["spectral_radius"] = best.radius
    if velocities:
        fit.notes.append(
            f"State columns {listing(velocities)} (counting from 0) are ignored. They are "
            "velocities that repeat the action, and a policy that copies them never starts "
            "from rest."
        )
    if ignored := sorted(column for column in lags if not candidates.gain[column]):
        fit.notes.append(
            f"State columns {listing(ignored)} (counting from 0) are ignored. They hold what "
            "other columns held a row before, and a policy that reads them repeats its last step."
        )
    return fit


def _choose_inputs(
    whole: Moments, present: np.ndarray, used: np.ndarray, judge: Judge, options: Options
) -> tuple[Candidates, Trial]:
    """Ridge chooses the columns' scales, and whether to add lagged copies to the `present` ones.

    Standardising magnifies a column that barely varies, and its noise with it. So small columns
    are left small, unless the held-out error shows that they are merely in small units.
    """
    centre, spread = whole.centred[0][0, : len(used)], whole.spread()[: len(used)]
    scout = options if options.model == "ridge" else replace(options, l2=None)

    def tried(columns: np.ndarray, least: float) -> tuple[Candidates, Trial]:
        gain = 1 / np.where(columns, np.maximum(spread, least), np.inf)
        ridge = Candidates(judge, whole, scout, centre, gain).ridge()
        return Candidates(judge, whole, options, centre, gain), ridge

    ordered = np.sort(spread[present]) if present.any() and scout.l2 != 0 else np.zeros(1)
    usual = float(np.interp(0.75 * (len(ordered) - 1), np.arange(len(ordered)), ordered))
    best = tried(present, usual)
    if ordered[0] < _SMALL_COLUMN * usual:
        rival = tried(present, 0.0)
        if rival[1].squares.mean() < _SMALL_UNITS * best[1].squares.mean():
            best, usual = rival, 0.0
    if (used & ~present).any():
        rival = tried(used, usual)
        if (
            _explains(rival[1], judge)
            and winner([replace(best[1], lead=_NEEDED), rival[1]]) is rival[1]
        ):
            best = rival
    return best


def _explains(trial: Trial, judge: Judge) -> bool:
    variances = judge.moments.joined().spread()[judge.moments.width :] ** 2
    return not trial.unstable and bool((trial.squares <= _NEGLIGIBLE * variances + 1e-24).all())


def _trials(candidates: Candidates, ridge: Trial, points: Points | None) -> list[Trial]:
    """The candidates that are worth trying, in order of preference."""
    model, judge = candidates.options.model, candidates.judge
    if model == "ridge":
        return [ridge]
    if model == "fourier":
        return [candidates.fourier(width) for width in _WIDTHS]
    if model != AUTO:
        return [candidates.network(model)]
    if _explains(ridge, judge) or not (judge.dynamics or candidates.curved()):
        return [ridge]

    trials = [ridge, *(candidates.fourier(width) for width in _WIDTHS)]
    if not has_torch():
        return trials
    if points:
        trials[:0] = [candidates.network(PHASES, short, points) for short in (False, True)]
    brief = candidates.network("mlp", short=True)
    best = winner(trials)
    if best.model == PHASES and winner([best, brief]) is best:
        return [*trials, brief]
    return [*trials, candidates.network("mlp"), brief]


def _choice(best: Trial, trials: list[Trial], judge: Judge, options: Options) -> str:
    """What was chosen and why, in a sentence or two."""
    if judge.dynamics:
        test = "replaying held-out episodes in closed loop, through dynamics fitted to the data"
    else:
        test = "error on held-out rows, as no dynamics could be fitted"
    if options.model != AUTO:
        if best.model in CLOSED_FORM and options.l2 is None:
            return f"Trained {best.title}, as asked. λ was chosen by {test}."
        return f"Trained {best.title}, as asked."
    if len(trials) == 1:
        return f"Chose ridge, as it leaves little but noise unexplained. λ was chosen by {test}."
    others = [trial for trial in trials if trial.model != best.model]
    rival = min(others, key=lambda trial: trial.score)
    measure = "drift" if judge.dynamics else "root mean square error"
    if rival.score >= best.score:
        remark = ""
    else:
        remark = ", which is unstable" if rival.unstable else ", which is not clearly better"
    return (
        f"Chose {best.title}, by {test}. Its {measure} was {best.score:.3g}, against "
        f"{rival.score:.3g} for {rival.title}{remark}."
    )
