"""What Linux says a process has used."""

from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """The CPU time of all its threads, the middleware's included."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) * 1e-9


def resident_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024
