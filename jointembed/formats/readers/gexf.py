"""GEXF, Gephi's format, in any of its versions and namespaces.

In a *dynamic* file, a node, an edge or a value holds only during its *spells*. A spell runs from
its start to its end, with both included unless the end is marked as open.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from jointembed.errors import InputError, listing
from jointembed.formats import dates
from jointembed.formats.parts import Edges
from jointembed.formats.readers import xml_graphs
from jointembed.formats.readers.xml_graphs import Network, required
from jointembed.formats.settings import ImportOptions
from jointembed.formats.text import plain_name

# Each edge and node is looked up at each time. A higher limit admits longer series, and takes more
# memory: about 100 bytes for an edge in a graph.
_MOST_LOOKUPS = 2**24
_TIME_NAMES = ("start", "end", "startopen", "endopen", "timestamp", "timestamps", "intervals")


class _Spell(NamedTuple):
    start: str | None  # None where it has no bound
    end: str | None
    is_open: bool = False  # at its end


_ALWAYS = _Spell(None, None)


@dataclass
class _Graph:
    """A network, with the spells of those of its nodes, edges and values that have any."""

    network: Network = field(default_factory=Network)
    edge_types: list[str | None] = field(default_factory=list)
    titles: dict[tuple[str, str], str] = field(default_factory=dict)  # by class and attribute id
    node_defaults: dict[str, str] = field(default_factory=dict)
    node_spells: dict[str, list[_Spell]] = field(default_factory=dict)
    edge_spells: dict[int, list[_Spell]] = field(default_factory=dict)
    # By attribute, and then by the edge's position.
    timed_values: dict[str, dict[int, list[tuple[_Spell, str]]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )


def read(path: str, options: ImportOptions) -> Iterator[Edges]:
    graph = _Graph()
    for tag, element in xml_graphs.elements(path, "gexf"):
        if tag == "edge":
            _add_edge(graph, element)
            element.clear()
        elif tag == "node":
            _add_node(graph, element)
            element.clear()
        elif tag == "attributes":
            _declare(graph, element)
        elif tag == "graph":
            usual = element.get("defaultedgetype")
            graph.network.directed = [(each or usual) == "directed" for each in graph.edge_types]
            for end in graph.network.sources + graph.network.targets:
                graph.network.nodes.setdefault(end, {})  # as Gephi adds those that are not listed
            yield _part(graph, options)
            graph = _Graph()


def _declare(graph: _Graph, attributes: Element) -> None:
    owner = attributes.get("class", "node")
    defaults = graph.network.edge_defaults if owner == "edge" else graph.node_defaults
    for attribute in attributes.iterfind("{*}attribute"):
        id_ = required(attribute, "id")
        # Gephi gives changing weights as the attribute with this id, whatever its title.
        title = id_ if (owner, id_) == ("edge", "weight") else attribute.get("title", id_)
        graph.titles[owner, id_] = title
        if owner == "edge":
            graph.network.is_numeric[title] = attribute.get("type") in xml_graphs.NUMERIC_TYPES
        if default := attribute.findtext("{*}default", "").strip():
            defaults[title] = default


def _values(graph: _Graph, element: Element, owner: str) -> Iterator[tuple[str, str, Element]]:
    """The title, the value and the element of each of a node's or an edge's <attvalue>."""
    for value in _grandchildren(element, "attvalues"):
        id_ = value.get("for") or required(value, "id")  # the latter in GEXF 1.0
        yield graph.titles.get((owner, id_), id_), required(value, "value"), value


def _grandchildren(element: Element, tag: str) -> list[Element]:
    return [inner for child in element if child.tag.endswith(tag) for inner in child]


def _add_node(graph: _Graph, node: Element) -> None:
    given = defaultdict(set)
    for title, value, _ in _values(graph, node, "node"):
        given[title].add(value)
    # A value that changes with time is not the vertex's own.
    values = {title: each.pop() if len(each) == 1 else "" for title, each in given.items()}
    values |= {name: node.attrib[name] for name in ("label", "pid") if name in node.attrib}
    for position in node.iterfind("{*}position"):
        values |= {axis: position.attrib[axis] for axis in "xyz" if axis in position.attrib}
    id_ = required(node, "id")
    graph.network.nodes[id_] = graph.node_defaults | values
    if spells := _spells(node):
        graph.node_spells[id_] = spells


def _add_edge(graph: _Graph, edge: Element) -> None:
    network, position = graph.network, len(graph.edge_types)
    network.sources.append(required(edge, "source"))
    network.targets.append(required(edge, "target"))
    graph.edge_types.append(edge.get("type"))
    for name in ("weight", "kind"):
        if name in edge.attrib:
            network.edge_values[name][position] = edge.attrib[name]
    for title, value, element in _values(graph, edge, "edge"):
        spells = _spells(element)
        if spells:
            graph.timed_values[title][position] += [(spell, value) for spell in spells]
        # Where the values change, this one stands for them when the weight's attribute is chosen.
        if not spells or value not in ("1", "1.0") or position not in network.edge_values[title]:
            network.edge_values[title][position] = value
    if spells := _spells(edge):
        graph.edge_spells[position] = spells


def _spells(element: Element) -> list[_Spell]:
    """In whichever way they are written. GEXF 1.1 calls them slices."""
    spells = []
    for each in [element, *_grandchildren(element, "spells"), *_grandchildren(element, "slices")]:
        said = each.attrib
        if said.keys().isdisjoint(_TIME_NAMES):
            continue
        start, end = said.get("start", said.get("startopen")), said.get("end", said.get("endopen"))
        if start or end:
            spells.append(_Spell(_bound(start), _bound(end), "endopen" in said))
        instants = re.findall(r"[^\s<>\[\],]+", said.get("timestamps", said.get("timestamp", "")))
        spells += [_Spell(instant, instant) for instant in instants]
        for start, end in re.findall(r"\[([^,\]]*),([^,\]]*)\]", said.get("intervals", "")):
            spells.append(_Spell(_bound(start), _bound(end)))
    return spells


def _bound(time: str | None) -> str | None:
    time = (time or "").strip()
    return None if time.lower().lstrip("+-") in ("", "inf", "infinity") else time


def _part(graph: _Graph, options: ImportOptions) -> Edges:
    network = graph.network
    attribute = xml_graphs.weight_attribute(network, options)
    timed_weights = graph.timed_values.get(attribute or "", {})
    spells = {spell for each in graph.node_spells.values() for spell in each}
    spells |= {spell for each in graph.edge_spells.values() for spell in each}
    spells |= {spell for each in timed_weights.values() for spell, _ in each}
    by_time = options.graph_column == "time" and bool(spells)
    is_static = len(spells - {_ALWAYS}) < 2 and all(
        len(each) < 2 for each in timed_weights.values()
    )
    if is_static and not by_time:
        return xml_graphs.read(network, options)
    if not by_time and not (options.repeats and not options.graph_column):
        weights = "Its weights and edges" if timed_weights else "Its edges or nodes"
        raise InputError(
            f"{weights} change with time, as it is a dynamic GEXF file. Add --graph-column time "
            "for a graph at each time at which something starts or ends. Or add --repeats sum, "
            "mean or max for one graph, which combines each edge's weights of all times."
        )

    # An edge has an entry for each of its weights.
    entries = [
        (edge, spell, weight)
        for edge, usual in enumerate(network.cells(attribute or "", "1"))
        for spell, weight in timed_weights.get(edge) or [(_ALWAYS, usual)]
    ]
    edges = np.array([edge for edge, _, _ in entries], int)
    values = xml_graphs.numbers([weight for _, _, weight in entries], options)
    if not by_time:
        return xml_graphs.as_part(network, attribute, edges, values, None, options)
    timeline = _Timeline(spells)
    owners, held = _entries_by_time(graph, entries, timeline)
    graphs = pd.Categorical.from_codes(owners, timeline.ids)
    part = xml_graphs.as_part(network, attribute, edges[held], values[held], graphs, options)
    part.covariates = {"time": timeline.times}
    return part


class _Timeline:
    """The times at which some spell starts or ends, in order."""

    def __init__(self, spells: set[_Spell]) -> None:
        texts = sorted({time for spell in spells for time in spell[:2] if time})
        times = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce")
        if times.hasnans:
            plain, zoned = (dates.parse(np.array(texts), dates.ISO, each) for each in (False, True))
            times = pd.Series(np.fmax(plain, zoned))  # which passes over NaT
        if times.hasnans or not texts:
            odd = listing(np.array(texts)[times.isna()], 3)
            raise InputError(f"Its times ({odd}) must all be numbers, or dates like 2020-12-31.")
        self.times, firsts, places = np.unique(times, return_index=True, return_inverse=True)
        self.ids = pd.Index([plain_name(texts[first]) for first in firsts], object)
        self._place_of = dict(zip(texts, places.tolist(), strict=True))

    def span(self, spell: _Spell) -> slice:
        start = self._place_of[spell.start] if spell.start else 0
        stop = self._place_of[spell.end] + (not spell.is_open) if spell.end else None
        return slice(start, stop)

    def mask(self, spells: list[_Spell]) -> np.ndarray:
        """(time,): where any of the spells holds."""
        holds = np.zeros(len(self.times), bool)
        for spell in spells:
            holds[self.span(spell)] = True
        return holds


def _entries_by_time(
    graph: _Graph, entries: list[tuple[int, _Spell, str]], timeline: _Timeline
) -> tuple[np.ndarray, np.ndarray]:
    """For each edge of each graph: the place of its time, and the entry that gives its weight."""
    network, n_times = graph.network, len(timeline.times)
    if n_times * (len(network.sources) + len(network.nodes)) > _MOST_LOOKUPS:
        raise InputError(
            f"Its {n_times:,} times, by its edges and nodes, are past the limit of "
            f"{_MOST_LOOKUPS:,}. Save its edges as a table with their times, and add --every."
        )
    entry_at = np.full((len(network.sources), n_times), -1, np.int32)
    # Where one weight ends as the next starts, the next holds.
    starts = [timeline.span(spell).start for _, spell, _ in entries]
    for entry in np.argsort(starts, kind="stable"):
        edge, spell, _ = entries[entry]
        entry_at[edge, timeline.span(spell)] = entry
    for edge, spells in graph.edge_spells.items():
        entry_at[edge, ~timeline.mask(spells)] = -1
    is_absent = {node: ~timeline.mask(spells) for node, spells in graph.node_spells.items()}
    for edge, ends in enumerate(zip(network.sources, network.targets, strict=True)):
        for end in is_absent.keys() & ends:
            entry_at[edge, is_absent[end]] = -1
    edges, places = np.nonzero(entry_at >= 0)
    return places, entry_at[edges, places]
