"""The command line where little can be taken for granted."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import jointembed as je

PROGRAM = """
import sys
import jointembed as je
import jointembed.graphs.edge_products

fit = je.embed(je.simulate_mreg(graphs=8, vertices=20, output="g.zarr"), 2)
assert "distributed" not in sys.modules, "a small command should not wait for it"
print(je.__file__)
"""


def test_an_install_that_cannot_be_written_to_and_no_home(tmp_path):
    # Files stand where the folders would be made, since permissions do not stop root.
    package, home = tmp_path / "jointembed", tmp_path / "home"
    shutil.copytree(Path(je.__file__).parent, package, ignore=shutil.ignore_patterns("__py*"))
    for blocked in (package / "graphs/__pycache__", home):
        blocked.touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_"))}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(home))
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    assert Path(os.fsdecode(done.stdout.strip())).parent.samefile(package)


def test_output_in_a_windows_code_page(tmp_path):
    (tmp_path / "λ/.job/runs").mkdir(parents=True)
    (tmp_path / "λ/.job/runs/1.json").write_text('{"folder": "", "state": "finished"}')
    done = subprocess.run(
        [sys.executable, "-m", "jointembed", "status", tmp_path / "λ"],
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode("cp1252")
    assert done.stdout.strip().endswith(rb"\u03bb")
