"""Times of arrival, where the middleware only tells when a message was taken."""

import json
import time
from pathlib import Path

import bags
import numpy as np
import pytest

import bc_policy
from bc_policy.data.arrivals import ArrivalClock
from bc_policy.data.episode import Matrices

MS = 10**6


def taken(came):
    """When a recorder that polls every 20 ms takes a message."""
    return (came // (20 * MS) + 1) * 20 * MS + came % (20 * MS) // 100


@pytest.mark.parametrize("skew", [0, 7 * MS, -3600_000 * MS, 3600_000 * MS])
def test_live_arrivals_are_on_this_machines_clock(skew):
    came, clock = bags.EPOCH + 2 * MS * np.arange(100), ArrivalClock()
    found = [clock.arrival(t + skew, t - t % (20 * MS), taken(t)) for t in came.tolist()]
    assert np.abs(found - came)[20:].max() <= (2.2 * MS if skew else 0)
    assert (np.diff(found)[20:] == 2 * MS).all()


@pytest.mark.parametrize("rate", [30, 500])
@pytest.mark.parametrize("skew", [0, -90_000 * MS])
def test_a_bunched_log_gets_its_times_and_its_pairing_back(cli, rate, skew):
    times = np.arange(2 * rate) / rate
    sent = times + 0.5 / rate
    commands = [(t, "/arm/commands", bags.floats(bags.swing(t)[1])) for t in sent]
    entries = bags.swing_states(times) + commands
    bags.write_bag(Path("log.mcap"), entries, lambda t: (taken(t), t + skew))
    (episode,) = bc_policy.load_dataset("log.mcap").episodes
    assert episode.time == pytest.approx(times, abs=1e-6)
    assert episode.action == pytest.approx(np.array([bags.swing(t)[1] for t in sent]))
    cli.ok("export", "log.mcap", "--format", "lerobot", "-o", "out")
    assert json.loads(Path("out/meta/info.json").read_text())["fps"] == rate


def test_header_stamps_serve_where_a_bag_has_no_times_of_sending(tmp_path):
    times = np.arange(400) / 200
    bags.write_bag(tmp_path / "b.mcap", bags.swing_states(times), lambda t: (taken(t),) * 2)
    (episode,) = bc_policy.load_dataset(tmp_path / "b.mcap").episodes
    assert episode.time == pytest.approx(times, abs=1e-6)


def test_rows_that_stay_bunched_have_their_mean_rate():
    rows = np.zeros((1001, 1))
    data = Matrices(rows, rows, np.array([1001]), time=taken(2 * MS * np.arange(1001)) * 1e-9)
    assert data.rate == pytest.approx(500)


@pytest.mark.parametrize("received", [lambda: 0, time.time_ns], ids=["humble", "later"])
def test_an_inlet_mends_what_cyclone_gives(graph, received):
    from std_msgs.msg import String

    from bc_policy.nodes.inlets import Inlet, arrival_ns

    inlet = Inlet(graph.remote.runtime, "news", String)
    sent = [time.time_ns() + MS * number for number in range(3)]
    waiting = iter(sent)

    def take(*_):
        stamp = next(waiting, None)
        return stamp and (b"", {"source_timestamp": stamp, "received_timestamp": received()})

    inlet._take = take
    time.sleep(0.005)
    assert [arrival_ns(info) for _, info in inlet] == sent
