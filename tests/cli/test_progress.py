from types import SimpleNamespace

from zkprof.cli import progress


def test_the_eta_counts_a_job_under_way_and_follows_the_machines_pace(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    line = progress.ProgressLine([600, 600, 580, 600])

    def eta_at(second, index):
        clock.monotonic = lambda: second
        line.start(index, "job")
        return capsys.readouterr().err.split("ETA ")[1].split(":")[0]

    assert eta_at(0, 0) == "40 min"
    assert eta_at(280, 1) == "35 min"
    clock.monotonic = lambda: 2420
    line.finish(0)
    line.finish(1)
    assert eta_at(2420, 2) == "39 min"


def test_a_job_from_the_cache_does_not_speed_up_the_others(capsys):
    line = progress.ProgressLine([3000, 600])
    line.start(0, "cached")
    line.finish(0)
    line.start(1, "job")
    assert "ETA 10 min: job" in capsys.readouterr().err
