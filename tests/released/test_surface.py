"""Every name, parameter, flag and job key of the first release. More may come, if optional.

The variables and attributes of each kind of result are checked in test_figures.py.
"""

from functools import reduce

import pytest

import jointembed as je
from jointembed import errors
from jointembed.cli import main
from jointembed.estimators import JointEmbedding
from jointembed.graphs import Graphs
from jointembed.job import Status
from tests.released.comparing import assert_includes
from tests.released.records import commands, parameters, recorded

OLD = recorded("surface")
CLASSES = {"Graphs": Graphs, "Status": Status, "JointEmbedding": JointEmbedding}


def test_names():
    assert set(je.__all__) >= set(OLD["names"])
    assert [name for name in OLD["names"] if not hasattr(je, name)] == []
    assert (je.Graphs, je.JointEmbedding) == (Graphs, JointEmbedding)
    for name, bases in OLD["errors"].items():
        assert {base.__name__ for base in getattr(errors, name).__mro__} >= set(bases)


@pytest.mark.parametrize("name", OLD["functions"])
def test_parameters(name):
    first, *rest = name.split(".")
    found = parameters(reduce(getattr, rest, CLASSES.get(first) or getattr(je, first)))
    old = OLD["functions"][name]
    if name == "classify":  # None stands for the old default on a fit, and for ridge on graphs
        old = old | {"classifier": old["classifier"].replace("'nearest'", "None")}
    assert_includes(found, old)
    positional = [key for key, kind in old.items() if kind.startswith("positional")]
    assert list(found)[: len(positional)] == positional
    assert all("=" in found[key] or "variadic" in found[key] for key in found.keys() - old.keys())


def test_attributes_and_methods(released):
    graphs = je.open_graphs("dense.zarr")
    estimator = JointEmbedding(2).fit(graphs)
    for each in (graphs, je.status("finished"), estimator):
        owner = next(name for name, kind in CLASSES.items() if isinstance(each, kind))
        assert [name for name in OLD["members"][owner] if not hasattr(each, name)] == []
    assert len(graphs) == 24
    assert estimator.get_params().keys() >= OLD["functions"]["JointEmbedding"].keys()


@pytest.mark.parametrize("name", OLD["commands"])
def test_commands(name):
    found, old = commands(main)[name], OLD["commands"][name]
    count = len(old["arguments"])
    assert found["arguments"][:count] == old["arguments"]
    assert_includes(found["flags"], old["flags"])
    added = [traits for flag, traits in found["flags"].items() if flag not in old["flags"]]
    assert not any("required" in traits for traits in added + found["arguments"][count:])


@pytest.mark.parametrize("table", OLD["job"])
def test_job_keys(table, tmp_path):
    name, _, model = table.partition(" ")
    job = tmp_path / "job.toml"

    def refusal(key):
        lines = ["graphs = 'absent.zarr'", "[embed]"] if name == "report" else []
        lines += [f"[{name}]"] if name else []
        lines += [f"model = '{model}'"] if model and key != "model" else []
        # No key takes this value, and a file is no job's folder, so nothing ever runs.
        job.write_text("\n".join([*lines, f"{key} = {{ wrong = [[]] }}"]))
        with pytest.raises(je.InputError) as caught:
            je.submit(job, output=job)
        return str(caught.value).lower()

    def is_refused_by_name(key):
        return any(words in refusal(key) for words in ("unknown", "no stage", "before each"))

    assert is_refused_by_name("misspelt")
    keys = OLD["job"][table].split()
    assert list(filter(is_refused_by_name, {*keys, *(k.replace("_", "-") for k in keys)})) == []
