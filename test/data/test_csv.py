import re
from pathlib import Path

import bags
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bc_policy
from bc_policy.data import csv_file, motion

TIME = np.arange(100) / 50
Q, QD = np.array([bags.swing(t) for t in TIME]).transpose(1, 0, 2)


def text_of(heading, *columns):
    rows = (",".join(map(repr, row)) for row in np.column_stack(columns).tolist())
    return "\n".join([heading, *rows]) + "\n"


def same(found, expected):
    return found == pytest.approx(expected, rel=1e-12)


CLEAN = text_of("time,hip,knee", TIME, Q)


@pytest.fixture
def imported(cli):
    def run(text, *options):
        Path("demo.csv").write_bytes(text.encode())
        result = cli.ok("import", "demo.csv", *options, "-o", "demos")
        return bc_policy.load_dataset("demos"), " ".join(result["taken"])

    return run


@given(
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " ."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["", "Trial 3\n\n", "Robot log,,\n,,\n"]),
    st.sampled_from([str.lower, str.upper]),
    st.sets(st.integers(1, 101), max_size=3),
)
def test_however_it_is_saved_it_reads_the_same(
    tmp_path_factory, marks, end, bom, title, case, blank
):
    lines = case(CLEAN).splitlines()
    for place in blank:
        lines.insert(place, ",," * (place % 2))
    text = (title + "\n".join(lines)).translate(str.maketrans(",.", marks)).replace("\n", end)
    path = tmp_path_factory.getbasetemp() / "saved.csv"
    path.write_bytes((bom + text).encode())
    dataset = bc_policy.load_dataset(path)
    assert dataset.joints == [case("hip"), case("knee")]
    assert same(dataset.episodes[0].q, Q)
    assert same(dataset.episodes[0].time, TIME)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (text_of("Time (ms),hip (deg),knee [deg]", 1000 * TIME, np.degrees(Q)), ""),
        (text_of("t,hip,knee\n[s],-,-", TIME, Q), ""),
        (text_of("t,hip,knee\ns,deg,deg", TIME, np.degrees(Q)), ""),
        (text_of("t,hip,knee", 1000 * TIME, np.degrees(Q)), "--units deg --time-unit ms"),
        (text_of("%time,hip.pos,knee.pos,hip.effort", 1.7e18 + 1e9 * TIME, Q, TIME), ""),
        (text_of(",time,hip,knee,tip_x", np.arange(100), TIME, Q, TIME), ""),
        (text_of("sec,nanosec,hip,knee", TIME // 1, TIME % 1 * 1e9, Q), ""),
        (text_of("frame,hip,knee", np.arange(100), Q), "--rate 50"),
        (text_of("time,hip,knee", TIME[[1, 0, *range(2, 100)]], Q[[1, 0, *range(2, 100)]]), ""),
        (text_of("time,hip,knee", 1.7e9 + TIME, Q).replace("\n", "\n0,0,0\n", 2), ""),
        (re.sub(r"(?m)^(\d)\.", r"2024-05-01T10:00:0\1.", CLEAN), ""),
    ],
    ids=range(11),
)
def test_units_clocks_and_other_columns(imported, text, options):
    dataset, _ = imported(text, *options.split())
    (episode,) = dataset.episodes
    assert dataset.joints == ["hip", "knee"]
    assert episode.q == pytest.approx(Q) and episode.time == pytest.approx(TIME, abs=1e-5)
    assert episode.qd[1:] == pytest.approx(QD[1:], abs=0.15)


@pytest.mark.parametrize(
    ("heading", "commands", "space"),
    [
        ("q2_des,q1_des", Q + 0.05 * QD, "joint_position"),
        ("cmd_2,cmd_1", 1.1 * QD, "joint_velocity"),
    ],
)
def test_commands_that_the_arm_follows_are_the_action(imported, heading, commands, space):
    dataset, _ = imported(text_of(f"t,q1,q2,dq1,dq2,{heading}", TIME, Q, QD, commands[:, ::-1]))
    assert dataset.action_space == space and same(dataset.episodes[0].qd, QD)
    assert same(dataset.episodes[0].action, commands)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (text_of("time,hip,knee", TIME, 2048 + 500 * Q), "not radians"),
        (text_of("time,hip,knee,action_0,action_1", TIME, Q, -QD), "--action-kind"),
        (text_of("state_0,state_1,action_0", Q, TIME), "for each joint"),
    ],
    ids=range(3),
)
def test_what_is_not_an_arm_in_si_trains_but_drives_none(imported, text, words):
    data, taken = imported(text)
    assert words in taken and data.states.shape == (100, 2)
    with pytest.raises(bc_policy.InputError, match="cannot drive an arm"):
        bc_policy.train(data, "ridge").require_setting()


def test_an_episode_column_divides_the_rows(imported):
    dataset, _ = imported(text_of("Episode,time,hip,knee", np.arange(100) // 40, TIME % 0.8, Q))
    assert [len(episode.time) for episode in dataset.episodes] == [40, 40, 20]


def test_a_long_recording_is_split_at_rests_gaps_and_restarts(imported):
    time = np.concatenate((TIME, 2 + TIME, 4 + TIME, 9 + TIME, TIME))
    q = np.vstack((Q, np.tile(Q[-1], (100, 1)), Q[::-1], Q, Q))
    dataset, _ = imported(text_of("time,hip,knee", time, q), "--split", 1)
    assert [len(e.time) for e in dataset.episodes] == pytest.approx([150, 150, 100, 100], abs=7)
    assert dataset.frames == 500


def test_files_may_order_their_joints_differently(cli):
    Path("takes").mkdir()
    Path("takes/2.csv").write_text(CLEAN)
    Path("takes/10.csv").write_text(text_of("KNEE,HIP,time", Q[:50, ::-1], TIME[:50]))
    Path("takes/notes.txt").write_text("Recorded on Monday.")
    first, second = bc_policy.load_dataset("takes").episodes
    assert same(first.q, Q) and same(second.q, Q[:50])
    Path("takes/11.csv").write_text(CLEAN.replace("knee", "toe"))
    assert "toe" in cli.refused("import", "takes", "-o", "demos")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("time,hip,knee\n", "no rows"),
        (CLEAN[: CLEAN.rindex(",")], "line 101"),
        (CLEAN.replace(repr(Q[8, 0].item()), "NaN"), "line 10"),
        (CLEAN.replace(repr(Q[8, 0].item()), "1.2 rad"), "'1.2 rad' in line 10"),
        (CLEAN.replace(repr(Q[8, 0].item()), "inf"), "line 10"),
        (CLEAN.replace(".", ","), "decimal commas"),
        (CLEAN.replace("knee", "hip"), "More than one column"),
        (CLEAN + CLEAN.partition("\n")[2], "--split"),
        (text_of("hip,knee", Q), "--rate"),
        (CLEAN.replace("0.0,0.0,0.0", "0.0,-,-"), "'-' in line 2"),
        (text_of("time,hip,knee", 0 * TIME, Q), "does not advance"),
        (text_of("time,hip,knee", 1000 * TIME, Q), "--time-unit: s, ms"),
        (text_of("time,sim_time,hip,knee", TIME, 2 * TIME, Q), "--time: time, sim_time"),
        (text_of("time,hip,knee", TIME, 0 * Q), "no demonstration"),
        (
            text_of("t,q1,q2,q_des1,q_des2,qd_des1,qd_des2", TIME, Q, Q, QD),
            "--action q_des1,q_des2",
        ),
    ],
    ids=range(16),
)
def test_a_refusal_names_the_cause(cli, text, words):
    Path("demo.csv").write_text(text)
    assert words in cli.refused("import", "demo.csv", "-o", "demos")


def test_a_file_past_the_limit_is_refused_unread(cli):
    with open("huge.csv", "wb") as file:
        file.truncate(csv_file.MAX_CSV_BYTES + 1)
    assert "limit" in cli.refused("import", "huge.csv", "-o", "demos")


@given(st.integers(1, 40), st.integers(0, 100))
def test_velocities_do_not_depend_on_the_block_size(block, seed):
    time = np.cumsum(np.random.default_rng(seed).uniform(0.001, 0.03, 60))
    qd = np.full((60, 1), np.nan)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(motion, "_BLOCK", block)
        motion.fill_velocities(time, motion.wrapped(3 + 2 * time[:, None]), qd)
    assert qd[1:] == pytest.approx(2)
