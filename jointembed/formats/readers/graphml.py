"""GraphML, read as a stream and without expanding entities."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import text
from jointembed.formats.compression import open_bytes
from jointembed.formats.delimited.edge_columns import is_time
from jointembed.formats.parts import Edges
from jointembed.formats.settings import ImportOptions

_NUMERIC = ("int", "long", "float", "double")
# The attributes that may name vertices, the likeliest first.
_NAMING = ("name", "label", "id", r".*name", r".*label", r"region|roi|title|.*")


@dataclass
class _Graph:
    nodes: dict[str, dict[str, str]] = field(default_factory=dict)  # each node's data, by key
    ends: list[tuple[str, str]] = field(default_factory=list)
    weights: list[str | None] = field(default_factory=list)
    directed: list[str | None] = field(default_factory=list)  # where an edge says so itself


def read(path: str, options: ImportOptions) -> Iterator[Edges]:
    with without_entities(path), open_bytes(path) as file:
        try:
            yield from _graphs((element for _, element in iterparse(file)), options)
        except KeyError as error:
            raise InputError(f"A key, node or edge lacks its {error}. Correct it.") from None


@contextmanager
def without_entities(path: str) -> Iterator[None]:
    """Entities are declared before the first element, so the slow, guarded parser stops there."""
    try:
        with open_bytes(path) as file:
            next(ElementTree.iterparse(file, events=("start",)))
        yield
    except DefusedXmlException:
        raise InputError("It declares XML entities, which are not expanded. Remove them.") from None
    except ParseError as error:
        raise InputError(f"It is not well-formed XML: {error}.") from None


def _graphs(elements: Iterator[Element], options: ImportOptions) -> Iterator[Edges]:
    keys: list[Element] = []
    weight_keys = None
    graph = _Graph()
    for element in elements:
        tag = element.tag.rpartition("}")[2]
        if tag == "key":
            keys.append(element)
        elif tag == "node":
            if any(child.tag.endswith("graph") for child in element):
                raise InputError("It nests graphs inside nodes. Save it as one flat graph.")
            graph.nodes[element.attrib["id"]] = _data(element)
            element.clear()
        elif tag == "edge":
            if weight_keys is None:
                weight_keys = _weight_keys(keys, options.weight_column)
            data = _data(element)
            graph.ends.append((element.attrib["source"], element.attrib["target"]))
            graph.weights.append(next((data[key] for key in weight_keys if key in data), None))
            graph.directed.append(element.get("directed"))
            element.clear()
        elif tag == "hyperedge":
            raise InputError("It has hyperedges, but an edge here joins two vertices.")
        elif tag == "graph":
            yield _edges(graph, element, keys, weight_keys or {}, options)
            graph = _Graph()
            element.clear()


def _data(element: Element) -> dict[str, str]:
    """yEd keeps a node's label inside its drawing."""
    return {
        child.get("key", ""): (child.findtext(".//{*}NodeLabel") if len(child) else child.text)
        or ""
        for child in element
    }


def _name(key: Element) -> str:
    return key.get("attr.name", "label" if "yfiles.type" in key.attrib else key.get("id", ""))


def _weight_keys(keys: list[Element], stated: str | None) -> dict[str, Element]:
    """The keys of the weight attribute: networkx writes one for each type of number."""
    keys = [key for key in keys if key.get("for", "all") in ("edge", "all")]
    wanted = (stated or "weight").casefold()
    found = [key for key in keys if _name(key).casefold() == wanted]
    if not found and stated and wanted != "none":
        choices = suggestion(stated, map(_name, keys))
        raise InputError(f"Its edges have no attribute '{stated}'. {choices}")
    if not found and not stated:
        found = [key for key in keys if key.get("attr.type") in _NUMERIC and _name(key) != "id"]
        if len(found) == 1 and is_time(name := _name(found[0])):
            raise InputError(
                f"Its edges' attribute {name} may be a time and no weight. Add --weight-column "
                f"{name} or --weight-column none."
            )
    if len(names := {_name(key) for key in found}) > 1:
        raise InputError(
            f"Each of the edge attributes {listing(sorted(names))} could be the weight. "
            "Choose one with --weight-column, or give --weight-column none."
        )
    return {key.attrib["id"]: key for key in found}


def _edges(
    graph: _Graph,
    element: Element,
    keys: list[Element],
    weight_keys: dict[str, Element],
    options: ImportOptions,
) -> Edges:
    position = {node: at for at, node in enumerate(graph.nodes)}
    try:
        ends = np.array([(position[a], position[b]) for a, b in graph.ends], int).reshape(-1, 2)
    except KeyError as error:
        raise InputError(f"An edge ends at {error}, which is not among its nodes.") from None
    weights, notes = _weights(graph, list(weight_keys.values()), options)
    usual = "true" if element.get("edgedefault") == "directed" else "false"
    directed = np.array([(own or usual) in ("true", "1") for own in graph.directed], bool)
    if directed.any():
        back = ~directed & (ends[:, 0] != ends[:, 1])
        ends, weights = np.vstack([ends, ends[back, ::-1]]), np.append(weights, weights[back])
    kind: Any = "directed" if directed.any() else "undirected"
    part = Edges(ends[:, 0], ends[:, 1], weights, len(position), kind, notes=notes)
    named = {key.get("id"): _name(key) for key in keys}
    nodes = {
        node: {named[key]: value for key, value in data.items() if key in named}
        for node, data in graph.nodes.items()
    }
    return with_vertices(part, nodes, options)


def _weights(
    graph: _Graph, keys: list[Element], options: ImportOptions
) -> tuple[np.ndarray, list[str]]:
    notes = []
    if keys and _name(keys[0]).casefold() != "weight":
        notes.append(f"Weights read from the attribute {_name(keys[0])}")
    default = next((c.text for key in keys for c in key if c.tag.endswith("default")), None)
    if keys and default is None and None in graph.weights:
        notes.append("Edges without a weight given the weight 1")
    cells = [(default or "1") if cell is None else cell for cell in graph.weights]
    try:
        return text.numbers(cells, text.weight_mark(cells, options.decimal), 0), notes
    except InputError as error:
        raise InputError(str(error).replace("On line 0,", "The weight")) from None


def with_vertices(part: Edges, nodes: dict[str, dict[str, str]], options: ImportOptions) -> Edges:
    """With the names and attributes of the `nodes`. Ids n0, n1, ... only count them."""
    names, stated = [text.plain_name(node) for node in nodes], options.name_attribute
    keys = dict.fromkeys(key for data in nodes.values() for key in data)
    attributes = {key: [data.get(key, "").strip() for data in nodes.values()] for key in keys}
    labels = {key: list(map(text.plain_name, cells)) for key, cells in attributes.items()}
    ranked = [key for name in _NAMING for key in keys if re.fullmatch(name, key, re.IGNORECASE)]
    likely = [key for key in ranked if re.search("(?i)name|label|^id$|^region$", key)]
    words = [key for key in ranked if any(letter.isalpha() for letter in labels[key][0])]
    distinct = (key for key in likely + words if len(set(labels[key]) - {""}) == len(names))
    label = None if stated == "none" else stated or next(distinct, None)
    if label and len(set(labels.get(label, ())) - {""}) < len(names):
        raise InputError(f"Not every node has its own '{label}'. {suggestion(label, keys)}")
    counted = all(re.fullmatch(r"n\d+", name) for name in names)
    if label and (stated or (counted and (label in likely or len(set(words)) == 1))):
        part.notes.append(f"Vertex names read from the attribute {label}")
        del attributes[label]
        return replace(part, names=labels[label], attributes=attributes)
    if counted and likely and not (label or stated):
        part.cautions.append(
            f"The attribute {likely[0]} is repeated or empty for some nodes, so vertices are "
            "matched by position. Give each node its own name"
        )
    if len(set(names)) < len(names):
        raise InputError("Some node ids differ only by spaces or leading zeros. Rename them.")
    return replace(part, names=names, attributes=attributes, label=label)
