"""The report's section on a cohort's quality, against what was planted."""

import numpy as np
import pytest
import xarray as xr

import jointembed as je
from jointembed.analyses.report.quality_narration import section_of

pytestmark = pytest.mark.filterwarnings("ignore::jointembed.JointEmbedWarning")


@pytest.fixture(scope="module")
def cohort():
    """Patients move more, and motion shows in the graphs. Scan 7 is noisy, and 9 is a copy of 8."""
    rng = np.random.default_rng(0)
    dx, site = np.tile(["control", "patient"], 60), np.repeat(["north", "south", "west"], 40)
    motion = rng.normal(size=120) + (dx == "patient")
    noise = rng.normal(size=(120, 16, 16))
    noise[7] *= 2.5
    halves = noise + 0.3 * motion[:, None, None] * rng.choice([-1, 1], (16, 16))
    halves[site == "west"] += rng.normal(size=(16, 16)) / 2
    halves[9] = halves[8]
    columns = {"dx": dx, "site": site, "mean_fd": motion, "n_volumes": rng.integers(90, 200, 120)}
    coords = {name: ("graph", values) for name, values in columns.items()}
    return je.as_graphs(xr.DataArray(halves + halves.mT, coords, ("graph", "row", "col")))


def tables_of(section):
    return {table.heading: table.frame for table in section.tables}


def test_a_confounder_and_the_unusual_graphs_are_named(cohort):
    section = section_of(cohort, [je.associate(cohort, "dx", permutations=19)])
    [finding] = section.findings
    assert finding.answer == "A finding could be confounded by mean_fd."
    said = " ".join(finding.evidence)
    assert "not adjusted for in the association: --adjust mean_fd" in said
    assert "Near copies: 1 set (8 ≈ 9)." in said
    assert tables_of(section)["Graphs that are far from the rest"]["graph"][0] == 7
    shares = tables_of(section)["What shows in the graphs"].set_index("covariate")
    assert shares["% of variance in graphs"]["mean_fd"] == pytest.approx(100 * 0.11 / 1.15, rel=0.3)
    assert shares["% of variance in graphs"]["n_volumes"] < 0.5
    assert shares["p for dx"]["site"] > 0.5

    adjusted = je.associate(cohort, "dx", adjust="mean_fd", permutations=19)
    assert "It was adjusted for." in " ".join(section_of(cohort, [adjusted]).findings[0].evidence)


def test_the_covariates_are_described_for_the_graphs_that_were_used(cohort):
    found = je.associate(cohort, "dx", where="site!=west", permutations=19)
    tables, used = tables_of(section_of(cohort, [found])), cohort.covariates[:80]
    by_class = tables["Covariates by dx"].set_index("covariate")
    motion = used["mean_fd"][used["dx"] == "patient"]
    assert by_class["patient"]["mean_fd"] == f"{motion.mean():.3g} ({motion.std():.2g})"
    assert tables["Covariates by site"]["dx"].tolist() == ["control: 20, patient: 20"] * 2


def test_quality_stands_before_the_finding_and_only_for_a_cohort(cohort, tmp_path):
    je.report([cohort, je.associate(cohort, "dx", permutations=19)], tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert page.index("could be confounded") < page.index("Association with dx")
    assert section_of(cohort, []) is not None
    assert section_of(je.simulate_sbm(graphs=20, vertices=10), []) is None


def test_full_matrices_are_drawn_by_their_weights(cohort):
    labels = [ax.get_xlabel() for ax in je.plot_graphs(cohort).axes]
    assert labels[1:3] == ["mean weight in a graph", "mean strength"]


def test_numbered_subjects_are_not_taken_for_a_measurement(cohort):
    table = cohort.covariates.assign(subject=np.arange(120) // 2)
    found = je.classify(cohort, "subject", covariates=table, classifier="nearest", permutations=0)
    shares = tables_of(section_of(cohort, [found]))["What shows in the graphs"]
    assert "subject" not in set(shares["covariate"])
