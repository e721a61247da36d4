"""A program that follows the manual of deb55c1 keeps working.

manual.json lists what that manual shows. Wording, defaults and random streams may change.
"""

import inspect

import pytest

import jointembed as je
from jointembed.cli import main
from tests.released import calls
from tests.released.records import (
    HERE,
    as_dataset,
    flags_by_command,
    is_collection,
    read_json,
    required_parameters,
    shapes,
)

MANUAL = read_json(HERE / "manual.json")
CLUSTER_KEYS = "workers memory_limit scheduler scheduler_file tls_ca_file tls_cert tls_key"
SLURM_KEYS = "jobs cores memory processes walltime queue account interface host directives prologue"
# The keys of a job's tables, besides the options of each table's function.
JOB_KEYS = {
    "": ["output", "graphs"],
    "cluster": CLUSTER_KEYS.split(),
    "cluster.slurm": SLURM_KEYS.split(),
    "import": ["source"],
    "simulate mreg": ["model", "graphs"],
    "simulate sbm": ["graphs"],
    "simulate overlapping-sbm": ["graphs"],
    "embed": ["n_components"],
    "score": ["pairs"],
    "regress": ["target", "result"],
    "classify": ["target", "result"],
    "predict": ["graphs", "result"],
    "interpret": ["result"],
    "changes": [],
    "linkpred": ["optional"],
    "associate": ["target"],
    "report": [],
    "sweep": ["repeats", "show", "marks"],
}
pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


@pytest.fixture
def release():
    return "deb55c1"


@pytest.mark.parametrize("name", MANUAL["functions"])
def test_a_function_takes_its_arguments(name):
    shown = MANUAL["functions"][name]
    function = getattr(je, name)
    parameters = inspect.signature(function).parameters
    assert list(parameters)[: len(shown["positional"])] == shown["positional"]
    assert set(parameters) >= set(shown["keywords"])
    assert set(required_parameters(function)) <= set(shown["required"])


def test_objects_have_their_members(folder):
    graphs = je.open_graphs("dense.zarr")
    assert isinstance(graphs, je.Graphs)
    members = [
        (graphs, "ids n_vertices sparse nbytes take to_xarray covariates vertices truth"),
        (je.JointEmbedding(2).fit(graphs), "components_ target_components_ loadings_ result_"),
        (je.status("finished"), "folder state stages outputs progress error warnings results"),
        (je.status("finished"), "driver submission run updated"),
    ]
    for owner, names in members:
        assert [name for name in names.split() if not hasattr(owner, name)] == []


def test_errors_are_caught_by_their_bases():
    assert issubclass(je.InputError, je.JointEmbedError)
    assert issubclass(je.InputError, ValueError)
    assert issubclass(je.JointEmbedWarning, UserWarning)


def test_commands_take_their_flags_and_words():
    commands = flags_by_command(main)
    for command, flags in MANUAL["commands"].items():
        for flag, words in flags.items():
            assert flag in commands[command], command
            assert set(commands[command][flag]) >= set(words), (command, flag)


def options_of(table):
    """Those of the table's function that a job leaves to its table."""
    function = {"import": "import_graphs"}.get(table, table.replace(" ", "_").replace("-", "_"))
    if function not in MANUAL["functions"]:
        return set()
    set_by_the_job = {*JOB_KEYS["cluster"], "output", "overwrite", "client", "checkpoint", "graphs"}
    return set(MANUAL["functions"][function]["keywords"]) - set_by_the_job


@pytest.mark.parametrize("table", JOB_KEYS)
def test_a_job_knows_its_keys(table, tmp_path):
    name, _, model = table.partition(" ")
    job = tmp_path / "job.toml"

    def is_unknown(key):
        lines = []
        if name == "report":
            lines += ["graphs = 'absent.zarr'", "[embed]"]
        if name:
            lines.append(f"[{name}]")
        if model and key != "model":
            lines.append(f"model = '{model}'")
        # No key takes this value, and a file is no job's folder, so nothing ever runs.
        job.write_text("\n".join([*lines, f"{key} = {{ wrong = [[]] }}"]))
        with pytest.raises(je.InputError) as caught:
            je.submit(job, output=job)
        refusal = str(caught.value).lower()
        return any(words in refusal for words in ("unknown", "no stage", "before each"))

    assert is_unknown("misspelt")
    keys = {*JOB_KEYS[table], *options_of(table)}
    keys |= {key.replace("_", "-") for key in keys}
    assert [key for key in keys if is_unknown(key)] == []


@pytest.mark.parametrize("name", MANUAL["results"])
def test_a_result_has_its_variables_and_attributes(name, release, folder, tmp_path):
    made_by = next(each for each in calls.CALLS[release] if each.output == name)
    # A collection gets its attributes when it is stored, and a result has them anyway.
    output = tmp_path / name if is_collection(name) else None
    dataset = as_dataset(made_by.run(output=output))
    present = {*shapes(dataset).values(), *dataset.attrs}
    assert [shown for shown in MANUAL["results"][name] if shown not in present] == []
