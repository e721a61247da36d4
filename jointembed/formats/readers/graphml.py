"""GraphML, read as a stream and without expanding entities.

A file declares its attributes in <key> elements. Each node and edge then gives its values in
<data> elements, by the key's id.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import text
from jointembed.formats.compression import open_bytes
from jointembed.formats.delimited.edge_columns import is_time
from jointembed.formats.parts import EdgeKind, Edges
from jointembed.formats.settings import ImportOptions

_NUMERIC_TYPES = ("int", "long", "float", "double")
# Patterns for the attributes that may name vertices, the likeliest first.
_NAME_RANKING = ("name", "label", "id", r".*name", r".*label", r".*")
_SAYS_NAME = re.compile("name|label|^id$|^region$", re.IGNORECASE)


@dataclass
class _GraphElements:
    """The nodes and edges of one <graph>, as text."""

    nodes: dict[str, dict[str, str]] = field(default_factory=dict)  # each node's data, by key id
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
    """Refuse XML that declares entities, and word the errors of parsing it within this block.

    Entities are declared before the first element, so the slow, guarded parser stops there.
    """
    try:
        with open_bytes(path) as file:
            next(ElementTree.iterparse(file, events=("start",)))
        yield
    except DefusedXmlException:
        raise InputError("It declares XML entities, which are not expanded. Remove them.") from None
    except ParseError as error:
        raise InputError(f"It is not well-formed XML: {error}.") from None


def with_vertices(part: Edges, nodes: dict[str, dict[str, str]], options: ImportOptions) -> Edges:
    """The part with its vertices' names and attributes. `nodes` has each id's values, by name.

    The ids are the names, unless the user states an attribute, or they only count the nodes
    (n0, n1, ...) and an attribute plainly names them.
    """
    ids = [text.plain_name(node) for node in nodes]
    keys = dict.fromkeys(key for data in nodes.values() for key in data)
    attributes = {key: [data.get(key, "").strip() for data in nodes.values()] for key in keys}
    as_names = {key: list(map(text.plain_name, cells)) for key, cells in attributes.items()}

    def tells_nodes_apart(key: str) -> bool:
        return len(set(as_names.get(key, ())) - {""}) == len(ids)

    ranked = sorted(keys, key=_rank_as_name)
    likely = [key for key in ranked if _SAYS_NAME.search(key)]
    worded = [key for key in ranked if any(letter.isalpha() for letter in as_names[key][0])]
    stated = options.name_attribute
    if stated == "none":
        label = None
    elif stated:
        label = stated
        if not tells_nodes_apart(label):
            raise InputError(f"Not every node has its own '{label}'. {suggestion(label, keys)}")
    else:
        label = next(filter(tells_nodes_apart, likely + worded), None)

    ids_only_count = all(re.fullmatch(r"n\d+", id_) for id_ in ids)
    is_plain_choice = label in likely or len(worded) == 1
    if label and (stated or (ids_only_count and is_plain_choice)):
        part.notes.append(f"Vertex names read from the attribute {label}")
        del attributes[label]
        return replace(part, names=as_names[label], attributes=attributes)
    if len(set(ids)) < len(ids):
        raise InputError("Some node ids differ only by spaces or leading zeros. Rename them.")
    return replace(part, names=ids, attributes=attributes, label=label)


def _rank_as_name(attribute: str) -> int:
    for rank, pattern in enumerate(_NAME_RANKING):
        if re.fullmatch(pattern, attribute, re.IGNORECASE):
            return rank
    return len(_NAME_RANKING)


def _graphs(elements: Iterator[Element], options: ImportOptions) -> Iterator[Edges]:
    """Elements come as they end, so a <graph> follows its nodes and edges. Each is then freed."""
    keys: list[Element] = []
    weight_keys = None
    graph = _GraphElements()
    for element in elements:
        tag = element.tag.rpartition("}")[2]  # without its namespace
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
            directed_by_default = element.get("edgedefault") == "directed"
            part = _edges(graph, directed_by_default, list((weight_keys or {}).values()), options)
            yield with_vertices(part, _node_values(graph, keys), options)
            graph = _GraphElements()
            element.clear()


def _data(element: Element) -> dict[str, str]:
    """A node's or edge's values, by key id."""
    data = {}
    for child in element:
        # yEd keeps a node's label inside its drawing.
        value = child.findtext(".//{*}NodeLabel") if len(child) else child.text
        data[child.get("key", "")] = value or ""
    return data


def _name(key: Element) -> str:
    """That of the attribute which a <key> declares."""
    if "attr.name" in key.attrib:
        return key.attrib["attr.name"]
    return "label" if "yfiles.type" in key.attrib else key.get("id", "")


def _node_values(graph: _GraphElements, keys: list[Element]) -> dict[str, dict[str, str]]:
    """Each node's values, by the name of their attribute."""
    name_of = {key.get("id"): _name(key) for key in keys}
    nodes = {}
    for node, data in graph.nodes.items():
        nodes[node] = {name_of[key]: value for key, value in data.items() if key in name_of}
    return nodes


def _weight_keys(keys: list[Element], stated: str | None) -> dict[str, Element]:
    """The keys of the weight attribute, by id: networkx writes one for each type of number.

    It is the `stated` attribute, or else `weight`, or else the only one that holds numbers.
    """
    of_edges = [key for key in keys if key.get("for", "all") in ("edge", "all")]
    wanted = (stated or "weight").casefold()
    chosen = [key for key in of_edges if _name(key).casefold() == wanted]
    if not chosen and stated and wanted != "none":
        choices = suggestion(stated, map(_name, of_edges))
        raise InputError(f"Its edges have no attribute '{stated}'. {choices}")
    if not chosen and not stated:
        numeric = [key for key in of_edges if key.get("attr.type") in _NUMERIC_TYPES]
        chosen = [key for key in numeric if _name(key) != "id"]
        if len(chosen) == 1 and is_time(_name(chosen[0])):
            name = _name(chosen[0])
            raise InputError(
                f"Its edges' attribute {name} may be a time and no weight. Add --weight-column "
                f"{name} or --weight-column none."
            )
    names = sorted({_name(key) for key in chosen})
    if len(names) > 1:
        raise InputError(
            f"Each of the edge attributes {listing(names)} could be the weight. "
            "Choose one with --weight-column, or give --weight-column none."
        )
    return {key.attrib["id"]: key for key in chosen}


def _edges(
    graph: _GraphElements,
    directed_by_default: bool,
    weight_keys: list[Element],
    options: ImportOptions,
) -> Edges:
    position_of = {node: position for position, node in enumerate(graph.nodes)}
    try:
        pairs = [(position_of[source], position_of[target]) for source, target in graph.ends]
    except KeyError as error:
        raise InputError(f"An edge ends at {error}, which is not among its nodes.") from None
    rows, cols = np.array(pairs, int).reshape(-1, 2).T
    weights, notes = _weights(graph, weight_keys, options)

    default = "true" if directed_by_default else "false"
    is_directed = np.array([(said or default) in ("true", "1") for said in graph.directed], bool)
    kind: EdgeKind = "undirected"
    if is_directed.any():
        kind = "directed"
        # In a mixed graph, an undirected edge is one each way.
        both_ways = ~is_directed & (rows != cols)
        rows, cols = np.append(rows, cols[both_ways]), np.append(cols, rows[both_ways])
        weights = np.append(weights, weights[both_ways])
    return Edges(rows, cols, weights, len(position_of), kind, notes=notes)


def _weights(
    graph: _GraphElements, keys: list[Element], options: ImportOptions
) -> tuple[np.ndarray, list[str]]:
    """Each edge's weight, and notes for the account."""
    notes = []
    if keys and _name(keys[0]).casefold() != "weight":
        notes.append(f"Weights read from the attribute {_name(keys[0])}")
    defaults = (child.text for key in keys for child in key if child.tag.endswith("default"))
    default = next(defaults, None)
    if keys and default is None and None in graph.weights:
        notes.append("Edges without a weight given the weight 1")
    cells = [(default or "1") if cell is None else cell for cell in graph.weights]
    try:
        return text.numbers(cells, text.weight_mark(cells, options.decimal), lines=0), notes
    except InputError as error:  # the stream does not tell lines
        raise InputError(str(error).replace("On line 0,", "The weight")) from None
