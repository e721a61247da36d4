"""GraphML and GEXF: which attribute is the weight, defaults, directions, and times."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jointembed as je
from tests.formats.samples import matrices, stack, write

NODES = '<node id="a"/><node id="b"/><node id="c"/>'


def gexf(edges, declared="", nodes=NODES, graph="", namespace="http://www.gexf.net/1.2draft"):
    return (
        f'<gexf xmlns="{namespace}"><graph {graph}>{declared}<nodes>{nodes}</nodes>'
        f"<edges>{edges}</edges></graph></gexf>"
    )


def edge(ends, said="", inner=""):
    return f'<edge source="{ends[0]}" target="{ends[1]}" {said}>{inner}</edge>'


def values(*pairs):
    cells = (f'<attvalue for="0" value="{value}" {spell}/>' for value, spell in pairs)
    return f"<attvalues>{''.join(cells)}</attvalues>"


def declared(owner, title, kind="float", default=""):
    return (
        f'<attributes class="{owner}"><attribute id="0" title="{title}" type="{kind}">'
        f"<default>{default}</default></attribute></attributes>"
    )


@pytest.fixture
def imported(tmp_path):
    return lambda content, **options: je.import_graphs(write(tmp_path, {"g": content}), **options)


def chain(graphs):
    """The weights of a-b and of b-c, in each graph."""
    return matrices(graphs)[:, [0, 1], [1, 2]].tolist()


@pytest.mark.parametrize("namespace", ["http://www.gexf.net/1.3", "http://gexf.net/1.3", ""])
def test_any_namespace_and_mixed_edges(imported, namespace):
    edges = edge("ab", 'weight="2"') + edge("bc", 'weight="3" type="undirected"')
    edges += edge("ac", 'type="mutual"')
    content = gexf(edges, graph='defaultedgetype="directed"', namespace=namespace)
    expected = [[[0, 2, 1], [0, 0, 3], [1, 3, 0]]]
    assert_array_equal(matrices(imported(content, directed=True)), expected)


@pytest.mark.parametrize("writer", [nx.write_graphml, nx.write_gexf])
@pytest.mark.parametrize(
    ("attributes", "answer"),
    [
        ({"fibers": [5, 3]}, [5, 3]),
        ({"Weight": [5, 3], "length": [8, 9]}, [5, 3]),
        ({"Weight": [5, 3], "weight": [1, 1]}, [5, 3]),
        ({"value": ["5", "3"]}, [5, 3]),
        ({"SUID": [70, 71], "note": ["x", "y"]}, [1, 1]),
        ({"weight": [1, 1], "year": [2001, 2002]}, [1, 1]),
        ({"fibers": [5, 3], "fa": [0.5, 0.25]}, "fibers"),
        ({"fibers": [5, 3], "weight": [1, 1]}, "fibers"),
        ({"Weight": [5, 3], "weight": [2, 4]}, "Weight"),
        ({"fibers": ["5", "3"]}, "fibers"),
        ({"layer": [5, 3]}, "layer"),
    ],
)
def test_the_weight_is_found_or_asked_for(tmp_path, writer, attributes, answer):
    table = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"], **attributes})
    writer(nx.from_pandas_edgelist(table, edge_attr=True), tmp_path / "g")
    if isinstance(answer, list):
        assert chain(je.import_graphs(tmp_path)) == [answer]
        return
    with pytest.raises(je.InputError, match=f"{answer}.*--weight-column"):
        je.import_graphs(tmp_path)
    assert chain(je.import_graphs(tmp_path, weight_column=answer)) == [[5, 3]]
    assert chain(je.import_graphs(tmp_path, weight_column="none")) == [[1, 1]]


@pytest.mark.parametrize("writer", [nx.write_graphml, nx.write_gexf])
def test_an_attribute_tells_the_graphs_apart(tmp_path, writer):
    network = nx.MultiGraph()
    for layer, matrix in zip((10, 2, 1), stack(), strict=True):
        network.add_edges_from(nx.from_numpy_array(matrix).edges(data=True), layer=layer)
    writer(network, tmp_path / "g")
    graphs = je.import_graphs(tmp_path, graph_column="layer")
    assert list(graphs.ids) == ["1", "2", "10"]
    assert_array_equal(matrices(graphs), stack()[::-1])


@pytest.mark.parametrize("writer", [nx.write_graphml, nx.write_gexf])
def test_friends_and_foes_are_not_merged(tmp_path, writer):
    friend, foe = {"tie": "friend"}, {"tie": "foe"}
    writer(nx.MultiGraph([("a", "b", friend), ("a", "b", foe), ("b", "c", foe)]), tmp_path / "g")
    with pytest.raises(je.InputError, match=r"--graph-column tie.*--repeats sum"):
        je.import_graphs(tmp_path)
    assert chain(je.import_graphs(tmp_path, graph_column="tie")) == [[1, 1], [1, 0]]
    assert chain(je.import_graphs(tmp_path, repeats="sum")) == [[2, 1]]


def test_other_xml_is_not_read_as_graphml(imported):
    weighted = edge("ab", 'weight="2"')
    with pytest.raises(je.InputError, match="Save it as GraphML or GEXF"):
        imported(f'<?xml version="1.0"?><graph>{NODES}{weighted}</graph>')


GRAPHML_DEFAULTS = (
    '<graphml><key id="s" for="node" attr.name="lobe"><default>front</default></key>'
    '<key id="w" for="edge" attr.name="fibers" attr.type="int"><default>4</default></key><graph>'
    '<node id="a"/><node id="b"><data key="s">back</data></node><node id="c"/>'
    + edge("ab")
    + edge("bc", inner='<data key="w">3</data>')
    + "</graph></graphml>"
)
GEXF_DEFAULTS = gexf(
    edge("ab") + edge("bc", inner=values((3, ""))),
    declared("node", "lobe", "string", "front") + declared("edge", "fibers", default=4),
    f'<node id="a"/><node id="b">{values(("back", ""))}</node><node id="c"/>',
)


@pytest.mark.parametrize("content", [GRAPHML_DEFAULTS, GEXF_DEFAULTS], ids=["graphml", "gexf"])
def test_defaults(imported, content):
    graphs = imported(content)
    assert chain(graphs) == [[4, 3]]
    assert list(graphs.vertices["lobe"]) == ["front", "back", "front"]


CHANGING = gexf(
    edge("ab", inner=values((7, 'start="2" end="3"'), (5, 'start="1" end="2"')))
    + edge("bc", inner=values((3, 'start="1" end="2"'))),
    declared("edge", "Weight"),
)


@pytest.mark.parametrize(
    ("content", "times", "expected"),
    [
        (CHANGING, [1, 2, 3], [[5, 3], [7, 3], [7, 0]]),
        (
            gexf(edge("ab", 'start="9" endopen="10"') + edge("bc", 'start="10" weight="2"')),
            [9, 10],
            [[1, 0], [0, 2]],
        ),
        (
            gexf(edge("ab", 'timestamps="&lt;[1.5, 4]&gt;"') + edge("bc", 'timestamp="4.0"')),
            [1.5, 4],
            [[1, 0], [1, 1]],
        ),
        (
            gexf(
                edge("ab", inner='<spells><spell end="2020-01-01"/></spells>') + edge("bc"),
                nodes='<node id="a"/><node id="b"/><node id="c" start="2020-02-01"/>',
            ),
            pd.to_datetime(["2020-01-01", "2020-02-01"]),
            [[1, 0], [0, 1]],
        ),
    ],
    ids=["weights", "open end", "timestamps", "dates and nodes"],
)
def test_a_dynamic_file_is_a_series(imported, content, times, expected):
    with pytest.raises(je.InputError, match=r"--graph-column time.*--repeats"):
        imported(content)
    graphs = imported(content, graph_column="time")
    assert chain(graphs) == expected
    assert list(graphs.covariates["time"]) == list(times)


def test_a_dynamic_file_as_one_graph(imported):
    assert chain(imported(CHANGING, repeats="sum")) == [[12, 3]]
    never_changes = edge("ab", 'start="1" weight="2"') + edge("bc", 'start="1"')
    assert chain(imported(gexf(never_changes, graph='mode="dynamic"'))) == [[2, 1]]


def test_repeated_labels_match_nodes_only_in_one_order(tmp_path):
    def save(name, labels):
        network = nx.path_graph(["n0", "n1", "n2"])
        nx.set_node_attributes(network, dict(zip(network, labels, strict=True)), "label")
        nx.write_graphml(network, tmp_path / name)

    save("1.graphml", "AAB")
    save("2.graphml", "AAB")
    assert list(je.import_graphs(tmp_path).vertices["label"]) == list("AAB")
    save("3.graphml", "BAA")
    with pytest.raises(je.InputError, match="--name-attribute none"):
        je.import_graphs(tmp_path)
    assert_array_equal(chain(je.import_graphs(tmp_path, name_attribute="none")), np.ones((3, 2)))
