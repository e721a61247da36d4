"""GraphML. A file declares its attributes in <key> elements, perhaps with a default.

Each node and edge then gives its values in <data> elements, by the key's id. Several keys may
declare one attribute, as networkx writes one for each type of number.
"""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from jointembed.errors import InputError
from jointembed.formats.parts import Edges
from jointembed.formats.readers import xml_graphs
from jointembed.formats.readers.xml_graphs import Network, required
from jointembed.formats.settings import ImportOptions


def read(path: str, options: ImportOptions) -> Iterator[Edges]:
    """Elements come as they end, so a <graph> follows its nodes and edges. Each is then freed."""
    keys: list[Element] = []
    node_names: dict[str, str] = {}  # of the attributes, by key id
    edge_names: dict[str, str] = {}
    network = Network()
    directions: list[str | None] = []  # where an edge says so itself
    for tag, element in xml_graphs.elements(path, "graphml"):
        if tag == "edge":
            for data in element:
                key = data.get("key", "")
                network.edge_values[edge_names.get(key, key)][len(directions)] = data.text or ""
            network.sources.append(required(element, "source"))
            network.targets.append(required(element, "target"))
            directions.append(element.get("directed"))
            element.clear()
        elif tag == "node":
            if any(child.tag.endswith("graph") for child in element):
                raise InputError("It nests graphs inside nodes. Save it as one flat graph.")
            network.nodes[required(element, "id")] = _node_values(element, node_names)
            element.clear()
        elif tag == "key":
            keys.append(element)
            _declare(element, "node", node_names)
            _declare(element, "edge", edge_names)
        elif tag == "hyperedge":
            raise InputError("It has hyperedges, but an edge here joins two vertices.")
        elif tag == "graph":
            usual = "true" if element.get("edgedefault") == "directed" else "false"
            network.directed = [(said or usual) in ("true", "1") for said in directions]
            _apply_keys(keys, network)
            yield xml_graphs.read(network, options)
            network, directions = Network(), []
            element.clear()


def _declare(key: Element, owner: str, names: dict[str, str]) -> None:
    """A key for another owner serves too, unless this owner has one with the same id."""
    id_ = required(key, "id")
    if _is_for(key, owner) or id_ not in names:
        names[id_] = _name(key)


def _is_for(key: Element, owner: str) -> bool:
    return key.get("for", "all") in (owner, "all")


def _name(key: Element) -> str:
    """That of the attribute which a <key> declares."""
    return key.get("attr.name", "label" if "yfiles.type" in key.attrib else key.attrib["id"])


def _node_values(node: Element, names: dict[str, str]) -> dict[str, str]:
    """By the name of their attribute."""
    values = {}
    for data in node:
        key = data.get("key")
        # yEd keeps a node's label inside its drawing.
        value = data.findtext(".//{*}NodeLabel") if len(data) else data.text
        if key is not None:
            values[names.get(key, key)] = value or ""
    return values


def _apply_keys(keys: list[Element], network: Network) -> None:
    """Give the network the attributes' types and defaults."""
    for key in keys:
        name, default = _name(key), key.findtext("{*}default", "").strip()
        if _is_for(key, "edge"):
            is_numeric = key.get("attr.type") in xml_graphs.NUMERIC_TYPES
            network.is_numeric[name] = is_numeric or network.is_numeric.get(name, False)
        if default and _is_for(key, "edge"):
            network.edge_defaults[name] = default
        if default and _is_for(key, "node"):
            for values in network.nodes.values():
                values.setdefault(name, default)
