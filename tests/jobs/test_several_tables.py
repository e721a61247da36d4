"""Jobs with several tables of one verb."""

import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jointembed as je
from jointembed.job.file import read_job
from tests.jobs.small import write_job

SIMULATE = (
    "[simulate]\ngraphs = 12\ncomponents = [[1, 2, 3, 4, 5, 6]]\nclass_loadings = [[1], [2]]\n"
)
TWO_FITS = "[embed.one]\nn_components = 1\n[embed.two]\nn_components = 2\n"
pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


def associating(*targets):
    options = "tests = 'global'\npermutations = 19\n"
    return SIMULATE + "".join(f"[[associate]]\ntarget = '{each}'\n{options}" for each in targets)


def stages_of(tmp_path, text):
    """Each one's output and inputs, after the simulation."""
    stages = read_job(write_job(tmp_path, SIMULATE + text), None, {}).stages[1:]
    return {stage.name: (stage.output, *stage.reads) for stage in stages}


def test_tables_keep_their_results_as_others_come_and_go(tmp_path, folder):
    je.submit(write_job(tmp_path, associating("trait")), workers=0)
    first = folder / "association-trait.zarr/zarr.json"
    written = first.stat().st_mtime_ns

    job = write_job(tmp_path, associating("class", "trait"), report=True)
    results = je.submit(job, workers=0).results
    assert first.stat().st_mtime_ns == written
    assert list(je.status(job).stages)[1:-1] == ["associate.class", "associate.trait"]
    page = (folder / "report.html").read_text(encoding="utf-8")
    for target in ("class", "trait"):
        alone = je.associate(results["simulate"], target, tests="global", permutations=19)
        result = je.open_result(results[f"associate.{target}"])
        xr.testing.assert_equal(result["p_value"], alone["p_value"])
        assert f"association-{target}.zarr" in page

    with pytest.raises(je.InputError, match=r"association-class\.zarr was made with other"):
        je.submit(write_job(tmp_path, associating("trait", "class") + "seed = 1"))


def test_names_and_files(tmp_path):
    text = """
    [[embed]]
    [[embed]]
    [[associate]]
    target = "dx"
    [[associate]]
    target = "DX"
    [[associate]]
    target = ["dx:sex", "a/b"]
    [[associate]]
    name = "females"
    target = "dx"
    where = { sex = "F" }
    [classify]
    target = "dx"
    [classify.where]
    sex = "F"
    [classify."group"]
    target = "group"
    """
    assert {name: output for name, (output, *_) in stages_of(tmp_path, text).items()} == {
        "embed": "fit.zarr",
        "embed.2": "fit-2.zarr",
        "classify": "classes.zarr",
        "classify.group": "classes-group.zarr",
        "associate.dx": "association-dx.zarr",
        "associate.DX-2": "association-DX-2.zarr",
        "associate.dx-sex-a-b": "association-dx-sex-a-b.zarr",
        "associate.females": "association-females.zarr",
    }


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("[embed.log]\n[interpret]", "embed.log"),
        ("[embed.log]\n[embed]\n[interpret]", "embed"),
        ("[embed]\n[embed.log]\n[interpret.log]", "embed.log"),
        ("[embed]\n[embed.log]\n[interpret.log]\nresult = 'fit'", "embed"),
        ("[embed]\nmethod = 'pca'\n[embed.log]\n[interpret]\nresult = 'fit-log'", "embed.log"),
        ("[[regress]]\ntarget = 'y'\n[interpret]\nresult = 'regression'", "regress.y"),
        (
            "[communities]\n[communities.b]\n[associate]\ntarget = 'y'\nby = 'communities-b'",
            "communities.b",
        ),
    ],
)
def test_which_result_a_later_stage_reads(tmp_path, text, read):
    *_, (_, *reads) = stages_of(tmp_path, text).values()
    assert set(reads) == {read, "graphs"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO_FITS + "[interpret]", 'result = "fit-one" or result = "fit-two"'),
        (TWO_FITS + "[interpret]\nresult = 'fit-tw'", "Did you mean 'fit-two'"),
        ("[embed]\n[embed.b]\nmethod = 'pca'\n[interpret.b]", "needs components"),
        ("[embed.a]\n[embed.A]", "Two .* have the name"),
        ("[[embed]]\nname = '../fit'", "cannot have the name"),
        ("[embed.a]\nwieghts = 'log'", r"\[embed.a\].*Did you mean 'weights'"),
        ("[embed]\nwher = { sex = 'F' }", "Did you mean 'where'"),
        ("[[embedd]]", "Did you mean 'embed'"),
        (TWO_FITS + "[sweep]\nembed.tow.center = [true]", "Did you mean 'embed.two'"),
    ],
)
def test_mistakes(tmp_path, text, message):
    with pytest.raises(je.InputError, match=message):
        stages_of(tmp_path, text)


def test_a_sweep_varies_all_tables_of_a_verb_or_one(tmp_path):
    sweep = "[sweep]\nembed.diagonal = ['fit']\nembed.two.center = [false, true]"
    results = je.submit(write_job(tmp_path, SIMULATE + TWO_FITS + sweep), workers=0).results
    scores = je.open_result(results["sweep"]).squeeze()
    graphs = je.simulate_mreg(graphs=12, components=[[1, 2, 3, 4, 5, 6]], class_loadings=[[1], [2]])

    def loss(n_components, center):
        return je.embed(graphs, n_components, diagonal="fit", center=center).attrs["relative_loss"]

    assert_allclose(scores["embed_one_relative_loss"], loss(1, False), rtol=1e-5)
    assert_allclose(scores["embed_two_relative_loss"], [loss(2, False), loss(2, True)], rtol=1e-5)
    assert "embed_two_component_error" in je.info(results["sweep"])
