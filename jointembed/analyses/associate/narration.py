"""What an association says: whether each target was found, and how large its effect is.

A `trait` is one target's part of the result. `places` says where it lies.
"""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate import reading
from jointembed.analyses.associate.combination import GLOBAL_TESTS, TESTS
from jointembed.analyses.associate.places import places
from jointembed.analyses.inference import narration as inference
from jointembed.analyses.inference import pattern_narration
from jointembed.analyses.inference.reading import LEVEL
from jointembed.design.targets import PER_UNIT
from jointembed.english import count, in_words
from jointembed.errors import listing
from jointembed.features.weights import TRANSFORMS
from jointembed.reports import wording
from jointembed.reports.section import SHORT_ROWS, Finding, Page, Picture, Section, Table

# With more targets than this, a table speaks of all, and only the strongest are described.
_MOST_DRAWN_TARGETS = 6
_FEWEST_LISTED = 10  # in that table, which has all that were found
_MOST_PLACES = 3  # kinds of place in a finding's evidence; the others are among its details

# For the methods.
_STATISTICS = {
    "global": "the sum of the squared effects over what noise alone would give",
    "whitened": "the sum of the squared effects after whitening",
    "component": "the leading eigenvalue of the whitened effects",
    "vertex": "the strongest vertex",
    "edge": "the strongest edge",
    "cluster": "the largest connected cluster beyond a threshold equivalent to |z| = 3 (as in the "
    "network-based statistic)",
    "total": "the total",
}
_FURTHER_COLUMNS = ("standardised", "95% from", "95% to")  # which a short table leaves out
_WIDE_TESTS = ("global", "whitened", "component")
_NO_TREND = (
    "There may still be differences that do not rise or fall with the number. To compare its "
    "values as classes, add --classes {}."
)


def narrate(result: xr.Dataset) -> Section:
    settings = schema.settings(result)
    traits = reading.by_target(result, _MOST_DRAWN_TARGETS)
    title, key_numbers = in_words(_name(trait) for trait in traits), _key_numbers(traits)
    findings, tables = [], []
    if result.sizes.get("target", 1) > _MOST_DRAWN_TARGETS:
        title = count(result.sizes["target"], "trait")
        key_numbers = {"traits found": int(_is_discovered(result).sum())}
        findings, tables = [_finding_of_screen(result)], [_targets_table(result)]
        traits = [
            trait for trait in traits if reading.is_found(trait) and reading.is_located(trait)
        ]
    resamples = inference.resamples(result, settings["permutations"])
    return Section(
        f"Association with {title}",
        findings=findings + [_finding(trait) for trait in traits],
        facts=[
            f"Tested by {resamples}",
            inference.weights_fact(result, _weights_used(result)),
        ],
        design=inference.design(result) + _skipped_facts(result),
        tables=tables + [table for trait in traits for table in _tables(trait)],
        short_table=tables[0].shortened() if tables else _short_table(traits[0]),
        key_numbers=key_numbers,
        methods=_methods(result),
        details=lambda page: _details(result, page),
    )


def _name(trait: xr.Dataset) -> str:
    return trait["target"].item()


def _tested_targets(result: xr.Dataset) -> list[str]:
    """All that were tested together, even if only some of them have been selected since."""
    return list(dict.fromkeys(schema.settings(result)["target"]))


def _wide_weights(result: xr.Dataset) -> list[str]:
    return list(dict.fromkeys(np.ravel(result.get("wide_weights", [])).tolist()))


def _weights_used(result: xr.Dataset) -> list[str]:
    plain = [result.attrs["weights"]] if reading.is_located(result) else []
    return list(dict.fromkeys([*plain, *_wide_weights(result)]))


def _skipped_facts(result: xr.Dataset) -> list[str]:
    skipped = json.loads(result.attrs.get("skipped", "{}"))
    if not skipped:
        return []
    return [
        f"Could not test {len(skipped):,} of the traits that match: {listing(skipped, 5)}. The "
        f"attribute `skipped` has each reason, such as: {next(iter(skipped.values()))}"
    ]


def _key_numbers(traits: list[xr.Dataset]) -> dict[str, float]:
    numbers = {}
    for trait in traits:
        heading = f"p for {_name(trait)}"
        if len(_tested_targets(trait)) > 1:
            heading += ", over all targets"
        numbers[heading] = float(trait["family_p_value"])
        if "effect_size" in trait.data_vars:
            numbers[f"effect size of {_name(trait)}"] = round(float(trait["effect_size"]), 3)
    return numbers


# The finding


def _is_discovered(result: xr.Dataset) -> np.ndarray:
    """(target,): whether it is found family-wise, or by the false discovery rate."""
    family_wise = result["family_p_value"]
    return np.minimum(family_wise.values, result.get("q_value", family_wise).values) <= LEVEL


def _finding_of_screen(result: xr.Dataset) -> Finding:
    strongest = reading.strongest_targets(result)
    is_sure = (result["family_p_value"] <= LEVEL).values
    discovered = result["target"].values[strongest][_is_discovered(result)[strongest]]
    traits = inference.beyond_covariates(f"the {result.sizes['target']:,} traits", result)
    if not len(discovered):
        answer = (
            f"None of {traits} was found to go with the graphs, once their number is allowed for."
        )
        return Finding(answer, [inference.WEAK_EFFECT])
    evidence = [f"Family-wise, {is_sure.sum() or 'none'} of them stand out."]
    if not reading.is_located(result):
        evidence.append("To find where a trait lies, test it again without --tests.")
    return Finding(
        f"The graphs are associated with {len(discovered):,} of {traits}, at a false discovery "
        f"rate of {LEVEL:.0%}: {listing(discovered, 8)}.",
        evidence,
    )


def _finding(trait: xr.Dataset) -> Finding:
    """Whether one target was found, how large its effect is, and where it lies."""
    target = inference.beyond_covariates(_name(trait), trait)
    significance = _significance(trait)
    tested = f"{count(trait.sizes['test'], 'test')} looked at all pairs in {_graphs_of(trait)}"
    size, spread = _size_sentence(trait), _spread_sentences(trait)
    if trait.get("n_observed", trait["n_obs"]) < trait["n_obs"]:
        target += f", in the {int(trait['n_observed']):,} graphs that have it"
    if not reading.is_found(trait):
        answer = f"No association with {target} was found ({significance})."
        caveats = [] if size else [inference.WEAK_EFFECT]
        if "contrast" in trait and trait["contrast"].item().startswith(PER_UNIT):
            answer = f"No trend with {target} was found ({significance})."
            caveats.append(_NO_TREND.format(_name(trait)))
        return Finding(answer, size, [f"{tested}."], caveats + spread)

    answer = f"The graphs are associated with {target} ({significance})."
    if not reading.is_located(trait):
        return Finding(answer, size, [f"{tested}."], spread)

    found = list(places(trait))
    where = [place.sentence for place in found if place.table]
    # A place without a table says that the effect is widespread, which bears on all the others.
    widespread = [place.sentence for place in found if not place.table]
    if not found:
        where.append("No vertex or edge stands out on its own.")
    has_asked_groups = schema.settings(trait).get("by") and "group_p_value" in trait.data_vars
    if has_asked_groups and not reading.is_named(trait, "group").any():
        where.append(f"By {trait.attrs['by']}, no pair of groups stands out on its own.")
    details = [place.detail for place in found if place.detail]
    alone = f"{tested}; {len(reading.significant_tests(trait)) or 'none'} had p ≤ {LEVEL} alone."
    return Finding(
        answer,
        [*size, *where[:_MOST_PLACES], *_total_sentences(trait)],
        [*where[_MOST_PLACES:], *details, alone],
        widespread + spread,
    )


def _graphs_of(trait: xr.Dataset) -> str:
    n_observed = int(trait.get("n_observed", trait["n_obs"]))
    if n_observed == trait["n_obs"]:
        return inference.sample_phrase(trait)
    return f"the {n_observed:,} graphs that have {_name(trait)}"


def _size_sentence(trait: xr.Dataset) -> list[str]:
    """One, if the result has an effect size."""
    if "effect_size" not in trait.data_vars:
        return []
    low, high = trait["effect_size_interval"].values
    unit = wording.weight_unit(reading.wide_weights(trait))
    meaning = f"the typical correlation of a pair's {unit} with {_name(trait)}"
    if not reading.is_found(trait):
        return [f"That rules out an effect size above {high:.2g} (95% interval), as {meaning}."]
    size = float(trait["effect_size"])
    return [f"The effect size is {size:.2g} (95% interval {low:.2g} to {high:.2g}), as {meaning}."]


def _spread_sentences(trait: xr.Dataset) -> list[str]:
    sentences = inference.spread_sentences(trait, _name(trait))
    weights = reading.wide_weights(trait)
    if trait.get("also_on_raw", False):
        sentences.append("Noise can shift transformed weights, so the raw ones had to agree.")
    elif sentences and not TRANSFORMS[weights].steady:
        sentences.append(f"Noise alone can shift the mean of {wording.transforms(weights)}.")
    elif sentences and "vertex_correlation_effect" in trait.data_vars:
        sentences.append("Noise would shift matrix logarithms, so those were not tested.")
    return sentences


def _significance(trait: xr.Dataset) -> str:
    n_resamples = schema.settings(trait)["permutations"]
    phrase = inference.significance(trait, float(trait["p_value"]), n_resamples)
    n_targets = len(_tested_targets(trait))
    if n_targets > 1:
        family = wording.p_value(float(trait["family_p_value"]))
        phrase += f"; {family} over all {n_targets} targets"
    return phrase


def _total_sentences(trait: xr.Dataset) -> list[str]:
    """The baseline: whether a graph's overall weight would have told as much."""
    if "total" not in trait["test"].values:
        return []
    transform = TRANSFORMS[trait.attrs["weights"]]
    total = f"The total of the {transform.description}"
    if transform.counts_edges:
        # Ranks, like ones, add up to a multiple of the number of edges, however heavy those are.
        total += ", which follows the number of edges,"
    p_value = float(trait["test_p_value"].sel(test="total"))
    verdict = "changes" if p_value <= LEVEL else "was not shown to change"
    return [f"{total} {verdict} ({wording.p_value(p_value)})."]


# The tables


def _tables(trait: xr.Dataset) -> list[Table]:
    tables = [_tests_table(trait)]
    if reading.is_found(trait) and reading.is_located(trait):
        tables += [place.table for place in places(trait) if place.table]
        if "group_p_value" not in trait.data_vars:
            tables += pattern_narration.group_tables(trait)
    return tables


def _short_table(trait: xr.Dataset) -> Table:
    """The first table of places or, if the target has none, that of its tests."""
    if reading.is_found(trait) and reading.is_located(trait):
        for place in places(trait):
            if place.table:
                kept = [name for name in place.table.frame if name not in _FURTHER_COLUMNS]
                top = replace(place.table, frame=place.table.frame.head(SHORT_ROWS))
                return top.shortened(*kept)
    return _tests_table(trait).shortened("test", "looks for", "p", rows=trait.sizes["test"])


def _targets_table(result: xr.Dataset) -> Table:
    headings = {
        "n_observed": "graphs",
        "effect_size": "effect size",
        "p_value": "p",
        "q_value": "q",
        "family_p_value": "family-wise p",
    }
    columns = {heading: result[name].values for name, heading in headings.items() if name in result}
    frame = pd.DataFrame({"trait": result["target"].values} | columns)
    n_discovered = int((frame.get("q", frame["family-wise p"]) <= LEVEL).sum())
    strongest = frame.iloc[reading.strongest_targets(result)[: max(n_discovered, _FEWEST_LISTED)]]
    caption = "q is the false discovery rate over all the traits. The CSV output lists every one."
    return Table(strongest, "The strongest traits", caption)


def _tests_table(trait: xr.Dataset) -> Table:
    tests = trait["test"].values
    plain, wide = trait.attrs["weights"], reading.wide_weights(trait)
    weights = dict.fromkeys(_WIDE_TESTS, wide)
    frame = pd.DataFrame(
        {
            "test": tests,
            "looks for": [TESTS[test].looks_for for test in tests],
            "weights": [weights.get(test, plain) for test in tests],
            "statistic": trait["test_statistic"].values,
            "p": trait["test_p_value"].values,
        }
    )
    return Table(frame, f"Tests for {_name(trait)}", wide=True)


# The methods and the pictures


def _methods(result: xr.Dataset) -> list[str]:
    """The methods paragraph: the tests, the design, and the corrections."""
    settings = schema.settings(result)
    targets = _tested_targets(result)
    plain, wide = result.attrs["weights"], _wide_weights(result)
    names = result["test"].values.tolist()
    tests = [
        f"Association with {in_words(targets, 20)} was tested in "
        f"{inference.sample_phrase(result)}, by statistics of the standardised effects on all "
        "pairs of vertices."
    ]
    by_weights: dict[str, list[str]] = {}
    for name in names:
        weights = wide if wide and name in _WIDE_TESTS else [plain]
        by_weights.setdefault(wording.transforms(*weights), []).append(_STATISTICS[name])
    for transforms, statistics in by_weights.items():
        tests.append(f"On {transforms}, they were {in_words(statistics, len(TESTS))}.")
    if len(wide) > 1:
        tests.append("The variable `wide_weights` says which transform each target had.")
    fewest = int(result.get("n_observed", result["n_obs"]).min())
    if fewest < result["n_obs"]:
        tests.append(f"Each target was tested in the graphs that have it, at least {fewest:,}.")
    corrections = []
    if len(names) > 1:
        corrections.append(
            "The tests were combined by their smallest p-value, which was itself tested on the "
            "same resamples."
        )
    if "effect_size" in result.data_vars:
        tests.append(
            "The effect size is the root mean square of the pairs' standardised effects, after "
            "what noise adds to their squares has been subtracted."
        )
    if "effect_size" in result.data_vars and len(names) > 1:
        shares = {name: TESTS[name].share for name in names}
        of_global = sum(shares.get(name, 0) for name in GLOBAL_TESTS) / sum(shares.values())
        corrections.append(
            "Each p-value was first divided by its test's share of the level, of which the global "
            f"tests had {of_global:.0%}."
        )
    if reading.is_located(result):
        corrections.append(
            "Vertices, edges and clusters got family-wise p-values from the largest of their kind "
            "in each resample."
        )
    if "pair_q_value" in result.data_vars:
        corrections.append(
            "False discovery rates are Benjamini and Hochberg's, and edges' effects were shrunk by "
            "empirical Bayes."
        )
    if len(targets) > 1:
        corrections.append("The combined p-values were also corrected over the targets.")
    if len(targets) > 1 and "q_value" in result.data_vars:
        corrections.append("That was done both family-wise and by the false discovery rate.")
    design = inference.design_sentences(result, settings["permutations"])
    return [" ".join(sentences) for sentences in ([*tests, *design], corrections) if sentences]


def _details(result: xr.Dataset, page: Page) -> Iterator[Picture]:
    """The figure of all tests, and those of each of the first targets that was found."""
    from jointembed.analyses.associate import figures  # matplotlib is slow to import
    from jointembed.reports import networks

    caption = "Points left of the line are significant at 5%."
    if len(_tested_targets(result)) > 1:
        caption += " That is before allowing for the number of targets."
    yield Picture(figures.plot_tests(result), "The tests", caption)

    for trait in reading.by_target(result, _MOST_DRAWN_TARGETS):
        if not (reading.is_found(trait) and reading.is_located(trait)):
            continue
        name = _name(trait)
        note = "Edges are chosen by their statistic, and coloured by their effect."
        if reading.has_many_classes(trait):
            note += " Only the edges of one class against the rest are drawn."
        network = figures.effect_network(trait)
        yield from networks.pictures(network, f"The effect of {name}", page, note)
        yield Picture(figures.plot_association(trait), f"Where {name} lives", _where_caption(trait))
        if "effect_size" in trait.data_vars:
            yield from _size_pictures(trait, page)
        else:
            yield from pattern_narration.group_pictures(trait)


def _size_pictures(trait: xr.Dataset, page: Page) -> Iterator[Picture]:
    """The vertices at their coordinates, and the groups as a matrix, if there are any."""
    from jointembed.analyses.associate import figures  # matplotlib is slow to import
    from jointembed.reports import networks

    name = _name(trait)
    if layout := networks.placed_layout(trait, page):
        caption = (
            "A vertex grows with the effect size over its pairs. Its colour is their effect, "
            "if it is significant at a false discovery rate of 5%. A thick ring marks those that "
            "are significant family-wise."
        )
        figure = figures.plot_vertex_effects(trait, layout=layout)
        yield Picture(figure, f"The effect of {name} at each vertex", caption)
    if "group_p_value" in trait.data_vars:
        caption = (
            "A star is significant family-wise, and a dot at a false discovery rate of 5%. Pairs "
            "that change in opposite directions cancel in the mean, and not in the effect size."
        )
        heading = f"The effect of {name} by {trait.attrs['by']}"
        yield Picture(figures.plot_group_effects(trait), heading, caption)


def _where_caption(trait: xr.Dataset) -> str:
    from jointembed.reports import style  # matplotlib is slow to import

    sentences = [
        "The component's entries are coloured by their sign.",
        "Among the effect sizes, orange vertices are significant family-wise.",
        "The matrix shows the edges' effects, significant or not.",
    ]
    if "pair" in trait.dims:
        sentences.append("They are shrunk to what new graphs are expected to show.")
    groups = style.groups_of(trait)
    if groups is not None:
        sentences.append(f"Vertices are sorted by {groups.name}.")
    if reading.has_many_classes(trait):
        sentences.append("Each edge shows its own strongest class.")
    return " ".join(sentences)
