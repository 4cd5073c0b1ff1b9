import pytest

from burnish.passes import pipeline

STAGES = (pipeline.FRONT_END, pipeline.EARLY, pipeline.LATE, pipeline.FINAL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder of a build. Nothing may be left in its temporary folder."""
    temporary = tmp_path / "temporary"
    work = tmp_path / "work"
    temporary.mkdir()
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    yield work
    assert list(temporary.iterdir()) == []


@pytest.fixture
def no_passes(monkeypatch):
    """Empty stages, into which a test may put passes of its own, whose proposals need no proof."""
    saved = [list(stage) for stage in STAGES]
    for stage in STAGES:
        stage.clear()
    monkeypatch.setattr("burnish.pass_manager.check", lambda source, steps: None)
    yield
    for stage, entries in zip(STAGES, saved, strict=True):
        stage[:] = entries
