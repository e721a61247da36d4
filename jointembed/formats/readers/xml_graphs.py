"""What GraphML and GEXF share: nodes and edges with attributes, in XML that is read as a stream.

A reader gathers them as text in a `Network`. Which attribute holds the weights, and which names
the vertices, is decided here.
"""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element, ParseError, iterparse

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from jointembed.errors import InputError, listing, suggestion
from jointembed.formats import text
from jointembed.formats.compression import open_bytes
from jointembed.formats.delimited.checks import are_labels
from jointembed.formats.delimited.headings import tells_graphs_apart
from jointembed.formats.limits import check_size
from jointembed.formats.parts import Edges
from jointembed.formats.settings import ImportOptions

NUMERIC_TYPES = ("int", "integer", "long", "short", "float", "double", "bigdecimal", "biginteger")
# Numbers that only tell edges apart, as networkx, Gephi and Cytoscape write them.
_EDGE_ID = re.compile(r"(.*[_ .])?(id|key|suid)|edgeid", re.IGNORECASE)
_LIKE_WEIGHT = re.compile(r".*weight.*|(.*[_ ])?(w|value|strength|count)", re.IGNORECASE)
_LIKE_GRAPH = re.compile(r"(.*[_ ])?(layer|type|kind|relation|start|end)", re.IGNORECASE)
# Patterns for the attributes that may name vertices, the likeliest first.
_NAME_RANKING = ("name", "label", "id", r".*name", r".*label", r".*")
_SAYS_NAME = re.compile("name|label|^id$|^region$", re.IGNORECASE)


@dataclass
class Network:
    """The nodes and edges of one <graph>, as text. Attributes are known by their names."""

    nodes: dict[str, dict[str, str]] = field(default_factory=dict)  # each id's attributes
    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    directed: list[bool] = field(default_factory=list)
    # For each attribute of edges, the values of those that have one, by the edge's position.
    edge_values: dict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    edge_defaults: dict[str, str] = field(default_factory=dict)
    is_numeric: dict[str, bool] = field(default_factory=dict)  # as each of those is declared

    def cells(self, attribute: str, absent: str) -> list[str]:
        """Each edge's value, else the attribute's default, else `absent`."""
        given = self.edge_values.get(attribute, {})
        default = self.edge_defaults.get(attribute, absent)
        return [given.get(edge, default) for edge in range(len(self.sources))]

    def distinct(self, attribute: str) -> set[str]:
        """The values that an attribute has, with whole numbers spelt alike."""
        return {text.plain_name(cell) for cell in set(self.cells(attribute, ""))} - {""}


def elements(path: str, root: str) -> Iterator[tuple[str, Element]]:
    """Each element as it ends, with its tag without the namespace. No entity is expanded."""
    try:
        # Entities are declared before the first element, so the slow, guarded parser stops there.
        with open_bytes(path) as file:
            _, first = next(ElementTree.iterparse(file, events=("start",)))
        found = first.tag.rpartition("}")[2]
        if found != root:  # others have nodes and edges too, but their weights elsewhere
            is_read = found in ("graphml", "gexf")
            remedy = f"Add --format {found}." if is_read else "Save it as GraphML or GEXF."
            raise InputError(f"It is XML that begins with <{found}>, and not <{root}>. {remedy}")
        with open_bytes(path) as file:
            for _, element in iterparse(file):
                yield element.tag.rpartition("}")[2], element
    except DefusedXmlException:
        raise InputError("It declares XML entities, which are not expanded. Remove them.") from None
    except InputError:
        raise
    except (ParseError, LookupError, ValueError) as error:  # the last two are for its encoding
        raise InputError(f"It is not well-formed XML: {error}.") from None


def required(element: Element, name: str) -> str:
    """The value of an XML attribute that the format demands."""
    value = element.get(name)
    if value is None:
        raise InputError(f"One <{element.tag.rpartition('}')[2]}> lacks its '{name}'. Correct it.")
    return value


def read(network: Network, options: ImportOptions) -> Edges:
    """The network as one graph, or as one for each value of the attribute `graph_column`."""
    attribute = weight_attribute(network, options)
    weights = numbers(network.cells(attribute, "1"), options) if attribute else None
    positions = np.arange(len(network.sources))
    name = options.graph_column and _stated_attribute(network, options.graph_column)
    if not options.repeats:
        _refuse_merging(network, attribute, name)
    if not name:
        return as_part(network, attribute, positions, weights, None, options)
    ids = [text.plain_name(cell) for cell in network.cells(name, "")]
    if "" in ids or not ids:
        raise InputError(f"Not every edge has a '{name}', which is to tell its graph.")
    graphs = pd.Categorical(ids, sorted(set(ids), key=text.natural_key))
    return as_part(network, attribute, positions, weights, graphs, options)


def _refuse_merging(network: Network, weight: str | None, graph: str | None) -> None:
    """If the repeats of an edge differ in an attribute of few values, such as a relation."""
    unread = [name for name in network.edge_values if name not in (weight, graph)]
    labels = [name for name in unread if not _EDGE_ID.fullmatch(name) and name.lower() != "weight"]
    graphs = network.cells(graph or "", "") if labels else []
    ends = zip(graphs, network.sources, network.targets, network.directed, strict=False)
    edges = [(id_, a, b) if one_way or a < b else (id_, b, a) for id_, a, b, one_way in ends]
    for name in labels if len(set(edges)) < len(edges) else ():
        cells = network.cells(name, "")
        if are_labels(cells) and len({*zip(edges, cells, strict=True)}) > len(set(edges)):
            raise InputError(
                f"Its edges' attribute {name} may tell many graphs apart "
                f"({listing(sorted(set(cells)), 3)}). For a graph at each value, add "
                f"--graph-column {shlex.quote(name)}; to merge them, --repeats sum, mean or max."
            )


def numbers(cells: list[str], options: ImportOptions) -> np.ndarray:
    try:
        return text.numbers(cells, text.weight_mark(cells, options.decimal), lines=0)
    except InputError as error:  # the stream does not tell lines
        raise InputError(str(error).replace("On line 0,", "The weight")) from None


def weight_attribute(network: Network, options: ImportOptions) -> str | None:
    """The stated attribute, or else `weight`, or else the only one that holds numbers."""
    if options.weight_column:
        is_none = options.weight_column.casefold() == "none"
        return None if is_none else _stated_attribute(network, options.weight_column)
    names = [
        name
        for name in dict.fromkeys([*network.edge_values, *network.edge_defaults])
        if not _EDGE_ID.fullmatch(name) and name != options.graph_column
    ]
    named = [name for name in names if name.casefold() == "weight"]
    # Gephi gives every edge the weight 1, also where the real weights are in another attribute.
    if any(_is_not_all_ones(network, name) for name in named):
        chosen = [name for name in named if _is_not_all_ones(network, name)]
        is_clear = all(
            network.cells(name, "") == network.cells(chosen[0], "") for name in chosen[1:]
        )
    elif named:
        rivals = [name for name in names if name not in named and _is_weight(network, name)]
        rivals = [name for name in rivals if _varies_in_numbers(network, name)]
        chosen, is_clear = [named[0], *rivals], not rivals
    else:
        chosen = [name for name in names if network.is_numeric.get(name)]
        as_text = [name for name in names if name not in chosen]
        chosen = chosen or [name for name in as_text if _varies_in_numbers(network, name)]
        is_clear = not chosen or (len(chosen) == 1 and _is_weight(network, chosen[0]))
    if is_clear:
        return chosen[0] if chosen else None
    if len(chosen) > 1:
        raise InputError(
            f"Each of the edge attributes {listing(sorted(chosen))} could be the weight. "
            "Choose one with --weight-column, or give --weight-column none."
        )
    name = shlex.quote(chosen[0])
    raise InputError(
        f"Its edges' attribute {name} may be a time or a label, and no weight. Add --weight-column "
        f"{name} or --weight-column none, or --graph-column {name} for a graph of each value."
    )


def _is_not_all_ones(network: Network, attribute: str) -> bool:
    given = [*network.edge_values[attribute].values(), network.edge_defaults.get(attribute, "1")]
    return any(text.plain_name(cell) != "1" for cell in given)


def _varies_in_numbers(network: Network, attribute: str) -> bool:
    values = network.distinct(attribute)
    return len(values) > 1 and not any(map(text.is_word, values))


def _is_weight(network: Network, attribute: str) -> bool:
    """Whether an attribute with numbers may hold weights, by its name and its type."""
    if _LIKE_WEIGHT.fullmatch(attribute):
        return True
    is_other = tells_graphs_apart(attribute) or _LIKE_GRAPH.fullmatch(attribute)
    return network.is_numeric.get(attribute, False) and not is_other


def _stated_attribute(network: Network, stated: str) -> str:
    names = list(dict.fromkeys([*network.edge_values, *network.is_numeric]))
    alike = [name for name in names if name.casefold() == stated.casefold()]
    if not alike:
        raise InputError(f"Its edges have no attribute '{stated}'. {suggestion(stated, names)}")
    return stated if stated in alike else alike[0]


def as_part(
    network: Network,
    attribute: str | None,
    edges: np.ndarray,
    weights: np.ndarray | None,
    graphs: pd.Categorical | None,
    options: ImportOptions,
) -> Edges:
    """A part from the network's edges at the positions `edges`, which may repeat.

    `weights` has the weight of each, from this `attribute`, and `graphs` has the id of its graph.
    """
    position_of = {node: position for position, node in enumerate(network.nodes)}
    try:
        ends = np.array([position_of[end] for end in network.sources + network.targets], int)
    except KeyError as error:
        raise InputError(f"An edge ends at {error}, which is not among its nodes.") from None
    is_directed = np.array(network.directed, bool)
    rows, cols = ends.reshape(2, -1)[:, edges]
    taken = np.arange(len(edges))
    if is_directed.any():  # in a mixed graph, an undirected edge is one each way
        both_ways = np.flatnonzero(~is_directed[edges] & (rows != cols))
        rows, cols = np.append(rows, cols[both_ways]), np.append(cols, rows[both_ways])
        taken = np.append(taken, both_ways)
    part = Edges(
        rows,
        cols,
        np.ones(len(taken)) if weights is None else weights[taken],
        len(network.nodes),
        "directed" if is_directed.any() else "undirected",
        notes=_weight_notes(network, attribute),
    )
    check_size(1, part.n_vertices, dense=False)
    if graphs is not None:
        ids = graphs.categories.tolist()
        part = replace(part, owners=graphs.codes[taken].astype(int), n_graphs=len(ids), ids=ids)
    return _with_vertices(part, network.nodes, options)


def _weight_notes(network: Network, attribute: str | None) -> list[str]:
    notes = []
    if attribute and attribute.casefold() != "weight":
        notes.append(f"Weights read from the attribute {attribute}")
    lacks_some = attribute and len(network.edge_values[attribute]) < len(network.sources)
    if lacks_some and attribute not in network.edge_defaults:
        notes.append("Edges without a weight given the weight 1")
    return notes


def _with_vertices(part: Edges, nodes: dict[str, dict[str, str]], options: ImportOptions) -> Edges:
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
    if ids_only_count and likely and not (label or stated):
        label = likely[0]  # it cannot name them, but can show that files order them differently
    if len(set(ids)) < len(ids):
        raise InputError("Some node ids differ only by spaces or leading zeros. Rename them.")
    return replace(part, names=ids, attributes=attributes, label=label)


def _rank_as_name(attribute: str) -> int:
    for rank, pattern in enumerate(_NAME_RANKING):
        if re.fullmatch(pattern, attribute, re.IGNORECASE):
            return rank
    return len(_NAME_RANKING)
