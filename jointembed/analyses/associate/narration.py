"""What an association says: whether each target was found, and where.

A `trait` is one target's part of the result. A place is named only if the target was found, and
only by a test that is significant.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.associate import reading
from jointembed.analyses.inference import narration as inference
from jointembed.analyses.inference import pattern_narration
from jointembed.analyses.inference.leaders import largest_first
from jointembed.analyses.inference.reading import LEVEL, contrast_phrase
from jointembed.design.targets import PER_UNIT
from jointembed.english import count, in_words
from jointembed.features.weights import TRANSFORMS
from jointembed.reports import wording
from jointembed.reports.section import Finding, Page, Picture, Section, Table

# More targets get a key number and pictures of their own, and the page is slower to draw.
_MOST_DRAWN_TARGETS = 6

_NO_TREND = (
    "A weak trend may still be there, or differences that do not rise or fall with the number. To "
    "compare its values as classes, add --classes {}."
)
_LOOKS_FOR = {
    "component": "a set of vertices whose pairs change together",
    "vertex": "one vertex, all of whose pairs change",
    "edge": "a few strong pairs",
    "cluster": "a connected set of pairs",
    "total": "a change in all pairs",
}
_LOOKS_FOR_IF_DIRECTED = _LOOKS_FOR | {
    "component": "some sources whose pairs to some targets change",
    "vertex": "one vertex, all of whose pairs out, or in, change",
}


def narrate(result: xr.Dataset) -> Section:
    settings = schema.settings(result)
    traits = reading.by_target(result)
    resamples = inference.resamples(result, settings["permutations"])
    return Section(
        f"Association with {in_words(_name(trait) for trait in traits)}",
        findings=[_finding(trait) for trait in traits],
        facts=[
            f"Association on {settings['weights']} weights, by {resamples}",
            *inference.sample_facts(result),
        ],
        tables=[table for trait in traits for table in _tables(trait)],
        key_numbers=_key_numbers(traits),
        methods=_methods(result),
        details=lambda page: _details(result, page),
    )


def _name(trait: xr.Dataset) -> str:
    return trait["target"].item()


def _tested_targets(result: xr.Dataset) -> list[str]:
    """All that were tested together, even if only some of them have been selected since."""
    return list(dict.fromkeys(schema.settings(result)["target"]))


def _unit(trait: xr.Dataset) -> str:
    return wording.weight_unit(schema.settings(trait)["weights"])


def _key_numbers(traits: list[xr.Dataset]) -> dict[str, float]:
    numbers = {}
    for trait in traits[:_MOST_DRAWN_TARGETS]:
        heading = f"p for {_name(trait)}"
        if len(_tested_targets(trait)) > 1:
            heading += ", over all targets"
        numbers[heading] = float(trait["family_p_value"])
    return numbers


# The finding


def _finding(trait: xr.Dataset) -> Finding:
    """Whether one target was found and, by each test that is significant, where and how large."""
    target = inference.beyond_covariates(_name(trait), trait)
    significance = _significance(trait)
    sample = inference.sample_phrase(trait)
    tested = f"Five tests looked at all pairs of vertices in {sample}"
    spread = inference.spread_sentences(trait, _name(trait))
    if not reading.is_found(trait):
        answer = f"No association with {target} was found ({significance})."
        evidence = [inference.WEAK_EFFECT]
        if trait["contrast"].item().startswith(PER_UNIT):
            answer = f"No trend with {target} was found ({significance})."
            evidence = [_NO_TREND.format(_name(trait))]
        return Finding(answer, evidence + spread, [f"{tested}."])

    tests = reading.locating_tests(trait)
    places, effects = [], []
    if "vertex" in tests:
        places.append(_vertices_sentence(trait))
        effects.append(_vertex_effect_sentence(trait))
    if "edge" in tests:
        places.append(_edges_sentence(trait))
        effects.append(_edge_effect_sentence(trait))
    if "component" in tests:
        places.append(_component_sentence(trait))
    if "cluster" in tests:
        places.append(_cluster_sentence(trait))
    if not tests:
        places.append("No one test can say where.")
    if effects:
        effects.append("Effects that were picked for being large overstate their size.")
    return Finding(
        f"The graphs are associated with {target} ({significance}).",
        [*places, _total_sentence(trait), *spread],
        [*effects, f"{tested}; {len(tests) or 'none'} had p ≤ {LEVEL} alone."],
    )


def _significance(trait: xr.Dataset) -> str:
    n_resamples = schema.settings(trait)["permutations"]
    phrase = inference.significance(trait, float(trait["p_value"]), n_resamples)
    n_targets = len(_tested_targets(trait))
    if n_targets > 1:
        family = wording.p_value(float(trait["family_p_value"]))
        phrase += f"; {family} over all {n_targets} targets"
    return phrase


def _vertex_names(trait: xr.Dataset) -> pd.Series:
    return reading.with_directions(trait, wording.vertex_phrases(trait))


def _vertices_sentence(trait: xr.Dataset) -> str:
    order = largest_first(trait["vertex_statistic"].values)
    significant = order[trait["vertex_p_value"].values[order] <= LEVEL]
    names = in_words(_vertex_names(trait).iloc[significant], 3)
    vertices = count(len(significant), "vertex", "vertices")
    if trait.attrs.get("vertices_centred"):
        return f"Against the average vertex, the target shows at {vertices}: {names}."
    return f"The weight of the pairs changes at {vertices}: {names}."


def _vertex_effect_sentence(trait: xr.Dataset) -> str:
    strongest = largest_first(trait["vertex_statistic"].values)[0]
    effect = _effect_phrase(trait.isel(vertex=strongest), "vertex")
    return f"Summed over the pairs of {_vertex_names(trait).iloc[strongest]}, {effect}."


def _strongest_edge(trait: xr.Dataset) -> str:
    names = wording.vertex_phrases(trait)
    row = names.loc[trait["edge_row"].values[0]]
    col = names.loc[trait["edge_col"].values[0]]
    return pattern_narration.edge_name(trait, row, col)


def _edges_sentence(trait: xr.Dataset) -> str:
    n_edges = int((trait["edge_p_value"] <= LEVEL).sum())
    if n_edges == 1:
        return f"One edge is significant: {_strongest_edge(trait)}."
    return f"{n_edges:,} edges are significant, led by {_strongest_edge(trait)}."


def _edge_effect_sentence(trait: xr.Dataset) -> str:
    effect = _effect_phrase(trait.isel(edge_rank=0), "edge")
    return f"At the edge {_strongest_edge(trait)}, {effect}."


def _effect_phrase(place: xr.Dataset, test: str) -> str:
    """Of a `place`, which is a trait at one vertex or at one edge, as `test` says."""
    effect = float(place[f"{test}_effect"])
    contrast = contrast_phrase(place, place[f"{test}_contrast"].item())
    significance = wording.p_value(float(place[f"{test}_p_value"]))
    return f"the effect is {effect:+.3g} in {_unit(place)}, {contrast} (family-wise {significance})"


def _test_p_value(trait: xr.Dataset, test: str) -> float:
    return float(trait["test_p_value"].sel(test=test))


def _component_sentence(trait: xr.Dataset) -> str:
    leaders = wording.leaders(
        wording.vertex_phrases(trait), reading.component_sides(trait).values()
    )
    significance = wording.p_value(_test_p_value(trait, "component"))
    return f"A set of pairs changes together, led by {leaders} ({significance})."


def _cluster_sentence(trait: xr.Dataset) -> str:
    cluster = trait.isel(cluster_rank=0)
    edges = count(int(cluster["cluster_edges"]), "edge")
    n_vertices = int(cluster["cluster_vertices"])
    vertices = f"{n_vertices:,} vertices"
    if n_vertices == trait.sizes["vertex"]:
        vertices = f"all {vertices}"
    significance = wording.p_value(float(cluster["cluster_p_value"]))
    return f"An effect lies in a cluster of {edges} among {vertices} ({significance})."


def _total_sentence(trait: xr.Dataset) -> str:
    """The baseline: whether a graph's overall weight would have told as much."""
    transform = TRANSFORMS[schema.settings(trait)["weights"]]
    total = f"The total of the {transform.description}"
    if transform.counts_edges:
        # Ranks, like ones, add up to a multiple of the number of edges, however heavy those are.
        total += ", which follows the number of edges,"
    p_value = _test_p_value(trait, "total")
    verdict = "changes" if p_value <= LEVEL else "was not shown to change"
    return f"{total} {verdict} ({wording.p_value(p_value)})."


# The tables


def _tables(trait: xr.Dataset) -> list[Table]:
    tests = reading.locating_tests(trait)
    tables = [_tests_table(trait)]
    if "component" in tests:
        tables.append(_component_table(trait))
    if "vertex" in tests:
        tables.append(_vertex_table(trait))
    if "edge" in tests:
        tables.append(_edge_table(trait))
    if "cluster" in tests:
        tables.append(_cluster_table(trait))
    if reading.is_found(trait):
        tables += pattern_narration.group_tables(trait)
    return tables


def _top_rows(trait: xr.Dataset, frame: pd.DataFrame, heading: str, caption: str = "") -> Table:
    """A table of as many rows as `--top` asks for."""
    top = schema.settings(trait)["top"]
    return Table(frame.head(top), f"{heading} for {_name(trait)}", caption, terminal_rows=None)


def _tests_table(trait: xr.Dataset) -> Table:
    looks_for = _LOOKS_FOR_IF_DIRECTED if trait.attrs.get("directed") else _LOOKS_FOR
    tests = trait["test"].values
    frame = pd.DataFrame(
        {
            "test": tests,
            "looks for": [looks_for[test] for test in tests],
            "statistic": trait["test_statistic"].values,
            "p": trait["test_p_value"].values,
        }
    )
    return Table(frame, f"Tests for {_name(trait)}")


def _component_table(trait: xr.Dataset) -> Table:
    names = schema.vertex_names(trait).to_numpy()
    sides = []
    for role, entries in reading.component_sides(trait).items():
        order = largest_first(entries)
        sides.append(pd.DataFrame({role: names[order], "entry": entries[order]}))
    return _top_rows(trait, pd.concat(sides, axis=1), "Largest entries of the component")


def _vertex_table(trait: xr.Dataset) -> Table:
    columns = {"vertex": schema.vertex_names(trait).to_numpy()}
    if "vertex_direction" in trait.data_vars:
        columns["pairs"] = trait["vertex_direction"].values
    frame = pd.DataFrame(columns | _test_columns(trait, "vertex"))
    frame = frame.iloc[largest_first(trait["vertex_statistic"].values)]
    caption = f"{_units_caption(trait)}, summed over the vertex's pairs."
    return _top_rows(trait, frame, "Vertices", caption)


def _edge_table(trait: xr.Dataset) -> Table:
    names = schema.vertex_names(trait)
    ends = {
        "from": names.loc[trait["edge_row"].values].to_numpy(),
        "to": names.loc[trait["edge_col"].values].to_numpy(),
    }
    frame = pd.DataFrame(ends | _test_columns(trait, "edge"))
    return _top_rows(trait, frame, "Edges", f"{_units_caption(trait)}.")


def _test_columns(trait: xr.Dataset, test: str) -> dict[str, np.ndarray]:
    """What the vertex test gives for each vertex, or the edge test for each edge."""
    columns = {
        "statistic": trait[f"{test}_statistic"].values,
        "effect": trait[f"{test}_effect"].values,
    }
    if reading.has_many_classes(trait):
        columns["contrast"] = trait[f"{test}_contrast"].values
    return columns | {"p": trait[f"{test}_p_value"].values}


def _units_caption(trait: xr.Dataset) -> str:
    caption = f"Each p is family-wise. Effects are in {_unit(trait)}"
    if reading.has_many_classes(trait):
        return caption  # each row has its own contrast
    return f"{caption}, {contrast_phrase(trait, trait['contrast'].item())}"


def _cluster_table(trait: xr.Dataset) -> Table:
    frame = pd.DataFrame(
        {
            "edges": trait["cluster_edges"].values,
            "vertices": trait["cluster_vertices"].values,
            "effect": trait["cluster_effect"].values,
            "p": trait["cluster_p_value"].values,
        }
    )
    caption = "Each p is family-wise. A cluster's effect is the mean size of its edges' effects."
    return _top_rows(trait, frame[frame["p"] <= LEVEL], "Significant clusters", caption)


# The methods and the pictures


def _methods(result: xr.Dataset) -> list[str]:
    """The methods paragraph: the five tests, the design, and the corrections."""
    settings = schema.settings(result)
    targets = _tested_targets(result)
    tests = (
        f"Association with {in_words(targets, 20)} was tested in "
        f"{inference.sample_phrase(result)}, on {wording.transforms(settings['weights'])}, by five "
        "statistics of the standardised effects on all pairs of vertices: the leading eigenvalue "
        "after whitening, the strongest vertex, the strongest edge, the largest connected cluster "
        "beyond a threshold equivalent to |z| = 3 (as in the network-based statistic), and the "
        "total."
    )
    design = inference.design_sentences(result, settings["permutations"])
    corrections = (
        "The tests were combined by their smallest p-value, which was itself tested on the same "
        "resamples; vertices, edges and clusters got family-wise p-values from the largest of "
        "their kind in each."
    )
    if len(targets) > 1:
        corrections += " The combined p-values were also corrected over the targets."
    return [" ".join([tests, *design]), corrections]


def _details(result: xr.Dataset, page: Page) -> Iterator[Picture]:
    """The figure of all tests, and those of each of the first targets that was found."""
    from jointembed.analyses.associate import figures  # matplotlib is slow to import
    from jointembed.reports import networks

    caption = "Points left of the line are significant at 5%, before allowing for several targets."
    yield Picture(figures.plot_tests(result), "The five tests", caption)

    for trait in reading.by_target(result)[:_MOST_DRAWN_TARGETS]:
        if not reading.is_found(trait):
            continue
        name = _name(trait)
        note = "Edges are chosen by their statistic, and coloured by their effect."
        if reading.has_many_classes(trait):
            note += " Only the edges of one class against the rest are drawn."
        network = figures.effect_network(trait)
        yield from networks.pictures(network, f"The effect of {name}", page, note)
        yield Picture(figures.plot_association(trait), f"Where {name} lives", _where_caption(trait))
        yield from pattern_narration.group_pictures(trait)


def _where_caption(trait: xr.Dataset) -> str:
    from jointembed.reports import style  # matplotlib is slow to import

    sentences = [
        "In the panel of the vertex test, orange vertices are significant.",
        "The matrix shows the edges that pass the cluster threshold, significant or not.",
    ]
    groups = style.groups_of(trait)
    if groups is not None:
        sentences.append(f"Vertices are sorted by {groups.name}.")
    if reading.has_many_classes(trait):
        sentences.append("Each edge shows its own strongest class.")
    return " ".join(sentences)
