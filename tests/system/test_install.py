"""The demo runs from a plain install, outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.waiting import free_port, http, until

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    """What a commit of the working tree would hold."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "test", cwd=copy)
    return copy


def test_the_demo_shows_its_alarms(repository, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", cwd=repository)
    (package,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "-q", "--no-compile", package, cwd=tmp_path)
    shutil.rmtree(repository)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/tensorflow*"))

    url = f"http://127.0.0.1:{(port := free_port())}"
    command = ["venv/bin/minewater", "demo", "--port", str(port), "--speed", "20"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert url in demo.stdout.readline()
            until(lambda: "limestone-water" in http(url)[1], 120)
            wanted = {"intrusion", "limestone-water", "overflow", "freshet", "draw-down"}
            listed = f"{url}/api/alarms?all=true"  # they stand together for only a few seconds
            until(lambda: wanted <= {alarm["rule"] for alarm in http(listed)[1]}, 120)
            assert "uPlot" in http(f"{url}/static/uplot/uPlot.iife.min.js")[1]
            assert "MIT License" in http(f"{url}/static/uplot/LICENSE")[1]
        finally:
            demo.terminate()
            demo.communicate(timeout=60)  # it may have more to say, so its pipe stays open
    assert demo.returncode == 0
