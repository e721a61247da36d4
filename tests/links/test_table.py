"""The table of methods: that one entry is enough, and that reading it stays cheap."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import jointembed as je
from jointembed.analyses.links.methods import table


def test_the_tables_own_example_adds_a_method(cli_process, tmp_path, monkeypatch, stack):
    copy = tmp_path / "source/jointembed"
    shutil.copytree(Path(je.__file__).parent, copy)
    code, entry = re.search(
        r"\n\n( {4}def.*)Its entry.*?\n\n(.*?\n)\n", table.__doc__, re.S
    ).groups()
    file = copy / "analyses/links/methods/heuristics.py"
    file.write_text(file.read_text() + textwrap.dedent(code))
    file = copy / "analyses/links/methods/table.py"
    opening = "_ENTRIES = (\n"
    file.write_text(file.read_text().replace(opening, opening + entry))
    monkeypatch.setenv("PYTHONPATH", str(copy.parent), prepend=os.pathsep)

    assert "common-neighbours" in cli_process("linkpred", "--help").stdout
    np.save(tmp_path / "g.npy", stack[:2])
    je.import_graphs(tmp_path / "g.npy", output=tmp_path / "g")
    done = cli_process("linkpred", "g", "--methods", "common-neighbours", "-o", "links.zarr")
    assert "common-neighbours" in done.stdout
    cli_process("report", "links.zarr", "-o", "report.html")
    assert "the number of common neighbours" in (tmp_path / "report.html").read_text()

    links = je.open_result(tmp_path / "links.zarr")
    training = stack[0] * ~links["example_tested"].values[0]
    scores = links["example_scores"].sel({"method": "common-neighbours"}).values[0, 0]
    off = ~np.eye(len(training), dtype=bool)
    np.testing.assert_allclose(scores[off], (training @ training)[off])
    assert "common-neighbours" in je.info(links)  # even here, where the table lacks it


def test_help_imports_no_method_and_a_run_imports_no_torch_unasked():
    program = """
        import sys
        import jointembed.analyses.links.settings
        assert not {"scipy", "xarray", "torch"} & set(sys.modules)

        import jointembed as je
        je.linkpred(je.simulate_sbm(graphs=2, vertices=30), ranks=1, holdout=0.3)
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True)
