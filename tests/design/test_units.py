"""Which graphs are taken to belong together."""

import json

import numpy as np
import pandas as pd
import pytest

import jointembed as je
from benchmarks import cohorts, designs


def same_partition(first, second):
    return np.array_equal(pd.factorize(np.asarray(first))[0], pd.factorize(np.asarray(second))[0])


def independent(source, rng, **columns):
    return designs.study(source, source.draw(rng, 60), y=rng.normal(size=60), **columns)


@pytest.mark.parametrize("name", ["subject", "participant_id", "SUBJID", "Family_ID", "litter"])
def test_a_column_that_names_subjects_gives_the_units(source, rng, associate, name):
    codes = rng.permutation(60) // 3
    found = associate(independent(source, rng, **{name: codes}))
    assert same_partition(found.unit, codes)
    assert found.study_design == (
        f"The 60 graphs were taken as 20 independent units, joined by the same {name}."
    )
    assert associate(independent(source, rng, **{name: codes}), ignore=name).n_subjects == 60


def test_other_columns_that_repeat_do_not(source, rng, associate):
    columns = {"age_mother": np.arange(60) // 3, "patient": np.arange(60) % 2}
    columns |= {"mother": np.arange(60) % 3, "hours_study": np.arange(60) % 25}
    columns |= {"lesion_location": np.arange(60) % 4, "minutes_in_scanner": np.arange(60) % 9}
    found = associate(independent(source, rng, **columns))
    assert found.study_design == "The 60 graphs were taken as independent."


def test_groups_are_joined_through_each_other(source, rng, associate):
    who, kin = np.arange(60) // 2, (np.arange(60) + 1) // 2 * 1.0
    kin[np.isin(np.arange(60) % 6, [0, 5])] = np.nan  # an empty cell joins nothing
    study = independent(source, rng, who=who, family=kin)
    assert same_partition(associate(study, group="who").unit, np.arange(60) // 6)
    both = associate(independent(source, rng, who=who, kin=who // 2), group=["who", "kin"])
    assert same_partition(both.unit, who // 2)


def test_near_copies_share_a_unit_and_a_fold_and_are_listed(source, rng):
    original = np.r_[:50, 3, 7, 7]
    stack = source.mean + source.draw(rng, 50)[original] + source.draw(rng, 53) / 10
    options = {"covariates": cohorts.table(y=original % 2), "permutations": 19}
    result = je.classify(stack, "y", **options)
    assert json.loads(result.near_copies) == [[3, 50], [7, 51, 52]]
    assert same_partition(result.unit, original)
    assert (result.fold.values == result.fold.values[original]).all()
    assert "Near copies: 3 ≈ 50, 7 ≈ 51 ≈ 52" in je.info(result)
    assert je.classify(stack, "y", ignore="graph", **options).n_subjects == 53


def test_exact_copies_bring_no_strangers_with_them(source, rng, associate):
    original = np.r_[:60, :20]
    study = designs.study(source, source.draw(rng, 60)[original], y=original % 2)
    assert same_partition(associate(study).unit, original)


def test_scans_are_paired_beneath_a_strong_overall_level(source, rng, associate):
    person = np.repeat(np.arange(30), 2)
    deviations = designs.scans(source, rng, person, 0.7) + 3 * rng.normal(size=(60, 1, 1))
    found = associate(designs.study(source, deviations, y=rng.normal(size=30)[person]))
    assert (found.unit.values[::2] == found.unit.values[1::2]).all()
    assert found.n_subjects >= 25


def test_copies_are_found_among_thousands(rng):
    halves = rng.normal(size=(5000, 8, 8))
    halves[4999] = halves[12]
    table = cohorts.table(y=rng.normal(size=5000))
    found = je.associate(halves + halves.mT, "y", covariates=table, permutations=19)
    assert json.loads(found.near_copies) == [[12, 4999]]


def test_classes_that_lie_far_apart_are_not_copies(source, rng, associate):
    y = np.arange(60) // 6
    deviations = source.draw(rng, 60) + 10 * source.draw(rng, 10)[y]
    found = associate(designs.study(source, deviations, y=y), classes="y")
    assert (found.n_subjects, found.p_value) == (60, 1 / 40)


@pytest.mark.parametrize("classifier", ["nearest", "ridge"])
def test_scans_can_still_be_matched(source, rng, classifier):
    subject = np.repeat(np.arange(15), 2)
    stack = source.mean + designs.scans(source, rng, subject, 0.8)
    table = cohorts.table(subject=subject, family=subject // 2)
    result = je.classify(stack, "subject", covariates=table, classifier=classifier)
    assert result.accuracy > 0.9
    assert result.p_value < 0.01


@pytest.mark.parametrize("name", ["patient", "cohort", "mother"])
def test_a_target_with_a_suggestive_name_keeps_the_design(source, rng, associate, name):
    subject = np.arange(60) // 2
    columns = {name: subject % 3, "subject": subject, "site": subject // 10}
    found = associate(designs.study(source, source.draw(rng, 60), target=name, **columns))
    assert (found.n_subjects, json.loads(found.adjusted)) == (30, ["site"])


@pytest.mark.parametrize("name", ["site", "litter"])
def test_one_of_several_targets_cannot_be_part_of_the_design(source, rng, name):
    study = independent(source, rng, **{name: np.arange(60) // 6})
    with pytest.raises(je.InputError, match=f"'{name}' is a target.*on its own"):
        je.associate(study.stack, ["y", name], covariates=study.covariates)


@pytest.mark.parametrize("retest", ["at once", "much later"])
def test_dates_do_not_hide_repeated_scans(source, rng, associate, retest):
    person = np.repeat(np.arange(30), 2) if retest == "at once" else np.tile(np.arange(30), 2)
    columns = {
        "y": rng.normal(size=30)[person],
        "seen": pd.date_range("2020", periods=60, freq="W"),
    }
    found = associate(designs.study(source, designs.scans(source, rng, person, 0.8), **columns))
    assert same_partition(found.unit, person)


def test_the_coarsest_group_is_named_and_its_remedy_works(source, rng, associate):
    study = independent(source, rng, subject=np.arange(60) // 2, cage=np.arange(60) // 20)
    with pytest.raises(je.InputError, match="--ignore cage, and --adjust cage"):
        associate(study)
    found = associate(study, ignore="cage", adjust=["cage", "subject"])
    assert "subject (30 categories)" in found.study_design


def test_matched_pairs_stay_in_one_fold(source, rng):
    match = [f"m{number // 2}" for number in range(60)]
    study = independent(source, rng, match=match)
    result = je.regress(study.stack, "y", covariates=study.covariates, strata="match", folds=3)
    assert (result.fold.values[::2] == result.fold.values[1::2]).all()


def test_too_few_units_or_flips_are_refused(source, rng, associate):
    study = independent(source, rng, subject=np.arange(60) % 4)
    with pytest.raises(je.InputError, match=r"leaves 4 units.*--ignore subject"):
        associate(study)
    assert associate(study, ignore="subject", adjust="subject").n_subjects == 60
    with pytest.raises(je.InputError, match="With 18 flips no p-value can reach"):
        associate(study, permutations=18)
    with pytest.raises(je.InputError, match="only 5 independent graphs"):
        je.associate(study.stack[:5], "y", covariates=study.covariates[["y"]][:5])


def test_the_scans_of_kki42_are_paired_without_their_table(data):
    graphs = je.import_graphs(data / "kki42/graphml")
    table = cohorts.table(y=np.random.default_rng(0).normal(size=42))
    found = je.associate(graphs.to_xarray().values, "y", covariates=table, permutations=19)
    assert same_partition(found.unit, graphs.ids.str.split("_").str[1])
