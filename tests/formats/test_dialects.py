"""Whatever the dialect: the right values or a refusal, and advice that gives the right values."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import jointembed as je
from jointembed.errors import muted
from jointembed.formats.covariates import join_covariates
from tests.events import logs
from tests.formats import dialects
from tests.formats.samples import matrices, write


def test_random_collections(tmp_path):
    n_read = 0
    for seed in range(200):
        files, values, names = dialects.collection(np.random.default_rng(seed))
        try:
            with muted():
                graphs = je.import_graphs(write(tmp_path / str(seed), files), workers=0)
        except je.InputError:
            continue
        found = graphs.vertices.index.astype(str)
        order = found.get_indexer(names or found)
        assert sorted(order) == list(range(len(found))), seed
        assert_array_equal(matrices(graphs)[:, order][:, :, order], values, str(seed))
        n_read += 1
    assert n_read > 150  # the rest are mostly several graphs in a table without a header


def test_random_logs(tmp_path):
    for seed in range(60):
        content, time_column, log = dialects.log(np.random.default_rng(seed))
        path = write(tmp_path, {"log": content}) / "log"
        graphs = je.import_graphs(path, time_column=time_column, every="1d", directed=True)
        assert logs.edges(graphs) == logs.expected(log, log["day"], True, log["weight"]), seed


def test_random_tables(tmp_path):
    n_read = 0
    for seed in range(300):
        ids, content, ages = dialects.subjects(np.random.default_rng(seed))
        try:
            table = join_covariates(pd.Index(ids), str(write(tmp_path, {"t": content}) / "t"))
        except je.InputError:
            continue
        assert list(table["age"]) == ages, seed
        n_read += 1
    assert n_read > 240


def edges_of(graphs):
    """As text: each edge's graph if there are several, its ends, and any weight but 1."""
    array, found = graphs.to_xarray(), set()
    rows, cols = array.indexes["row"], array.indexes["col"]
    for id_, matrix in zip(graphs.ids, matrices(graphs), strict=True):
        for i, j in np.argwhere(matrix if graphs.bipartite else np.triu(matrix)):
            weight = f":{matrix[i, j]:g}" * int(matrix[i, j] != 1)
            found.add(f"{id_}/" * (len(graphs) > 1) + f"{rows[i]}-{cols[j]}{weight}")
    return found


# A file, and what each piece of its refusal's advice gives. Commas part the expected edges.
DOUBTS = {
    "0 1 2\n1 0 1\n2 1 0\n": {"--format matrix": "0-1,0-2:2,1-2"},
    "1\n2 3\n4 5 6\n": {
        "--format triangle": "0-0,0-1:2,1-1:3,0-2:4,1-2:5,2-2:6",
        "--format strict-triangle": "0-1,0-2:2,1-2:3,0-3:4,1-3:5,2-3:6",
    },
    "a\nb,5\nc,2,3\nd,0,4,6\n": {
        "--format triangle": "b-b:5,b-c:2,c-c:3,c-d:4,d-d:6",
        "--format strict-triangle": "a-b:5,a-c:2,b-c:3,b-d:4,c-d:6",
    },
    "a;b;1,250\nb;c;3\nc;d;1\n": {
        "--decimal comma": "a-b:1.25,b-c:3,c-d",
        "--decimal point": "a-b:1250,b-c:3,c-d",
    },
    "hero1,hero2\nann,bo\nbo,cy\n": {
        "--header yes": "ann-bo,bo-cy",
        "--header no": "hero1-hero2,ann-bo,bo-cy",
    },
    "5 4\n1 2\n2 3\n3 5\n1 4\n": {
        "--header yes": "1-2,2-3,3-5,1-4",
        "--header no": "4-5,1-2,2-3,3-5,1-4",
    },
    "a,b,2\n#x,b,3\nb,c,1\nc,d,1\n": {
        "--comments yes": "a-b:2,b-c,c-d",
        "--comments no": "a-b:2,#x-b:3,b-c,c-d",
    },
    "from,to\na,b # old\nb,c\n": {
        "--comments yes": "a-b,b-c",
        "--comments no": "a-b # old,b-c",
    },
    "left right\n1 7 8\n2 7 9\n3 8 9\n4 9 10\n": {"--row-names yes": "7-8,7-9,8-9,9-10"},
    "user_id,movie_id\n1,1\n1,2\n2,1\n": {
        "--bipartite yes": "left_1-right_1,left_1-right_2,left_2-right_1",
        "--bipartite no": "1-1,1-2",
    },
    "1 2 2001\n2 3 2001\n1 3 2002\n3 4 2002\n": {
        "--graph-column 3": "2001/1-2,2001/2-3,2002/1-3,2002/3-4",
        "--weight-column 3": "1-2:2001,2-3:2001,1-3:2002,3-4:2002",
        "--weight-column none": "1-2,2-3,1-3,3-4",
    },
    "day,caller,callee\n1,a,b\n2,b,c\n": {
        "--graph-column day": "1/a-b,2/b-c",
        "--weight-column day": "a-b,b-c:2",
        "--weight-column none": "a-b,b-c",
    },
    "100 1 2\n120 1 3\n140 2 3\n160 3 4\n": {
        "--format multiplex": "100/1-2,120/1-3,140/2-3,160/3-4",
        "--source-column 2 --target-column 3 --weight-column none": "1-2,1-3,2-3,3-4",
        "--format edgelist": "1-100:2,1-120:3,2-140:3,3-160:4",
    },
    "a likes b\nb hates c\nc likes d\nd likes a\nb likes d\n": {
        "--source-column 1 --target-column 3 --weight-column none": "a-b,b-c,c-d,a-d,b-d",
        "--graph-column 2": "likes/a-b,hates/b-c,likes/c-d,likes/a-d,likes/b-d",
    },
    "task,source,target\nx,1,2\ny,1,3\n": {
        "--format multiplex": "x/1-2,y/1-3",
        "--format edgelist": "1-2,1-3",
    },
    "source,target,fa,length\na,b,2,7\n": {"--weight-column none": "a-b"},
    "My network\nwho,whom\nAnn,Bo\nBo,Cy\nCy,Ann\n": {"--header yes": "Ann-Bo,Bo-Cy,Ann-Cy"},
    "exporter,importer,2019\na,b,2\nb,c,3\na,c,1\n": {"--header yes": "a-b:2,b-c:3,a-c"},
    "1 2 1.5e+09\n2 3 NA\n1 3 1500000040\n3 4 1500000060\n": {
        "--weight-column none": "1-2,2-3,1-3,3-4"
    },
    "from,to,Time (s)\na,b,5\n": {"--weight-column none": "a-b"},
    "7 1 8\n7 1 9\n8 2 9\n9 1 10\n10 2 7\n": {
        "--graph-column 2": "1/7-8,1/7-9,2/8-9,1/9-10,2/7-10"
    },
    "1 likes 2\n2 knows 3\n3 likes 1\n": {"--graph-column 2": "likes/1-2,knows/2-3,likes/1-3"},
    "1 0 2\n2 1 3\n3 0 4\n4 1 5\n5 0 1\n": {
        "--graph-column 2": "0/1-2,1/2-3,0/3-4,1/4-5,0/1-5",
    },
    "from,kind,to\n1,0,2\n2,1,3\n": {"--graph-column kind": "0/1-2,1/2-3"},
    "3 3\n1 2\n2 1\n3 1\n# edges\n1 2\n2 3\n1 3\n": {"--skip-lines 4": "1-2,2-3,1-3"},
    "head,relation,tail\n1,0,2\n2,1,3\n": {"--graph-column relation": "0/1-2,1/2-3"},
    "from,to,w,type\na,b,2,x\nb,c,3,y\n": {
        "--graph-column type": "x/a-b:2,y/b-c:3",
        "--format edgelist": "a-b:2,b-c:3",
    },
    "from,to,w,year\n" + "a,b,2,2001\n" * 70 + "b,c,3,2002\n": {
        "--graph-column year": "2001/a-b:2,2002/b-c:3"
    },
    "from,to,w,eyes\na,b,1,open\nb,c,1,open\na,b,1,shut\n": {
        "--graph-column eyes": "open/a-b,open/b-c,shut/a-b",
        "--repeats sum": "a-b:2,b-c",
    },
    "from,to,sweep\na,b,1\nb,c,1\na,b,2\n": {"--graph-column sweep": "1/a-b,1/b-c,2/a-b"},
    "from,to,quarter\na,b,1\nb,c,2\n": {"--graph-column quarter": "1/a-b,2/b-c"},
    "layer,from,to,w,year\nx,a,b,2,1\nx,b,c,3,2\n": {"--repeats sum": "a-b:2,b-c:3"},
    "1 Ann\n2 Bo\n3 Cy\n#\n1 2\n2 3\n3 1\n": {"--skip-lines 3": "1-2,2-3,1-3"},
    "a\nb\nc\nd\na b\nb c\nc d\n": {"--skip-lines 4": "a-b,b-c,c-d"},
    "id,group\n1,2\n2,1\n3,1\n\nfrom,to\n1,2\n2,3\n": {"--skip-lines 5": "1-2,2-3"},
    "Nodes\na,x\nb,x\nc,y\nsource,target,w\na,b,2\nb,c,1\n": {"--skip-lines 4": "a-b:2,b-c"},
    "from,to\nann,bo\nbo,NULL\nbo,cy\n": {
        "--missing-ends drop": "ann-bo,bo-cy",
        "--missing-ends keep": "ann-bo,NULL-bo,bo-cy",
    },
    "from,to\n1,2\n\\N,3\n2,3\nTotal,\n": {"--missing-ends drop": "1-2,2-3"},
    "1 a b 2\n1 b c 1\n2 a c 3\n": {"--format multiplex": "1/a-b:2,1/b-c,2/a-c:3"},
    "9 7\n1 2 5\n2 3 1\n3 4 1\n1 4 2\n": {"--skip-lines 1": "1-2:5,2-3,3-4,1-4:2"},
    "1 2 3 4 5 6\n0 0 0 0 0 7\n": {
        "--flattened upper": "0/0-1,0/0-2:2,0/0-3:3,0/1-2:4,0/1-3:5,0/2-3:6,1/2-3:7",
        "--flattened lower": "0/0-1,0/0-2:2,0/1-2:3,0/0-3:4,0/1-3:5,0/2-3:6,1/2-3:7",
        "--flattened lower-diagonal": "0/0-0,0/0-1:2,0/1-1:3,0/0-2:4,0/1-2:5,0/2-2:6,1/2-2:7",
    },
}


@pytest.mark.parametrize("content", DOUBTS)
def test_following_the_advice_gives_the_right_graph(tmp_path, content):
    path = write(tmp_path, {"g.txt": content}) / "g.txt"
    with pytest.raises(je.InputError) as refusal:
        je.import_graphs(path)
    for advice, expected in DOUBTS[content].items():
        assert re.search(rf"{advice}(?![\w-])", str(refusal.value))
        words = shlex.split(advice)
        options = {k[2:].replace("-", "_"): v for k, v in zip(words[::2], words[1::2], strict=True)}
        assert edges_of(je.import_graphs(path, **options)) == set(expected.split(","))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('from,to\n"a\nb",c\nc,"d, ""e"""\n', 'a\nb-c;c-d, "e"'),
        ('from,to,w,note\n#a,#b,2,"x\ny"\n#b,c,3,\n', "#a-#b:2;#b-c:3"),
        ('# see, "this\na,b,2\nb,c,3\n"c",d,1\nd,a,1\n', "a-b:2;b-c:3;c-d;a-d"),
        ("from,to\nUS,NA\nNA,ZA\nZA,US\n", "NA-US;NA-ZA;US-ZA"),
        ("from,to\na,b\nfrom,to\nb,c\n", "a-b;b-c"),
        ("1 9\n2 9\n3 9\n1 2\n2 3\n", "1-9;2-9;3-9;1-2;2-3"),
        ("X.1,X,from,to,edge.weight\n1,1,a,b,2\n2,2,b,c,3\n", "a-b:2;b-c:3"),
        ("...1,ï..source,target\n1,a,b\n2,b,c\n", "a-b;b-c"),
        ("X,Y,n\n1,5,2\n2,5,3\n3,6,1\n4,6,1\n", "1-5:2;2-5:3;3-6;4-6"),
        (",X3rd.V,X1001,a.b\n3rd V,0,2,0\n1001,2,0,3\na-b,0,3,0\n", "3rd V-1001:2;1001-a-b:3"),
        ("from,to\n1,9\n2,9\n3,9\n1,2\n2,3\n", "1-9;2-9;3-9;1-2;2-3"),
        ("from,to,w\na,b,NA\nc,d,1\nd,e,2\n", "a-b:nan;c-d;d-e:2"),
        ("My study\na,0\nb,2,0\nc,0,3,0\nd,0,0,4,0\n", "a-b:2;b-c:3;c-d:4"),
        ("sep=;\nfrom;to\na;b\nb;c\n", "a-b;b-c"),
        ("  1  2\n   \n\t2 3\n\n 3 " + "9" * 30 + "\n1 3\n", f"1-2;2-3;1-3;3-{'9' * 30}"),
        ("4 3\n1 2 5\n2 3 1\n1 4 1\n", "1-2:5;2-3;1-4"),
        ('"1" 4 5\n"2" 4 6\n"3" 5 6\n"4" 6 7\n', "4-5;4-6;5-6;6-7"),
        ('"who" "whom"\n"3" "a" "b"\n"8" "b" "c"\n', "a-b;b-c"),
        ("Unnamed: 0,a,b\n0,7,8\n1,8,9\n2,7,9\n3,9,10\n", "7-8;8-9;7-9;9-10"),
        ("layer,from,to,w,date\nx,a,b,2,5\nx,b,c,1,5\ny,a,b,1,6\n", "x/a-b:2;x/b-c;y/a-b"),
        ("from,to,w,side\na,b,2,L\nb,c,1,L\nc,d,1,R\n", "a-b:2;b-c;c-d"),
        ("from,to,travel_time\na,b,2\nb,c,3\n", "a-b:2;b-c:3"),
        ("layer,left,right\n1,a,b\n2,b,c\n", "1/a-b;2/b-c"),
        ("#node1\tnode2\tscore\nx\ty\t2\ny\tz\t3\n", "x-y:2;y-z:3"),
        ("source,target,w\na,b,1\n#2020,b,2\nb,#ml,1\n", "a-b;#2020-b:2;#ml-b"),
        ("2 1 3\n3 1 2\n4 2 1\n5 3 4\n6 3 2\n", "1-2:3;1-3:2;2-4;3-5:4;3-6:2"),
        ("from,to,distance\na,b,2001\nb,c,2005\na,c,2019\n", "a-b:2001;b-c:2005;a-c:2019"),
        (",source,target,0\n0,a,b,5\n1,b,c,1\n", "a-b:5;b-c"),
        ("1 2\n#2 3\n3 4\n1 4\n", "1-2;3-4;1-4"),
        ("from,to\n#a,x\n#b,x\n#b,y\n", "#a-x;#b-x;#b-y"),
        ("V1,V2,V3,V4\n0,2,0,0\n2,0,0,0\n0,0,0,3\n0,0,3,0\n", "V1-V2:2;V3-V4:3"),
        ("# a,b,c,d,e\n0,2,0,0,0\n2,0,0,0,0\n0,0,0,0,0\n0,0,0,0,3\n0,0,0,3,0\n", "a-b:2;d-e:3"),
        ("id,0,1,2,3,4,5,6,7,8\nx,0,2,0,2,0,0,0,0,0\ny,0,0,0,0,0,3,0,3,0\n", "x/0-1:2;y/1-2:3"),
    ],
)
def test_what_the_evidence_settles(tmp_path, content, expected):
    graphs = je.import_graphs(write(tmp_path, {"g.txt": content}))
    assert edges_of(graphs) == set(expected.split(";"))


def test_a_stated_weight_leaves_the_question_about_a_time(tmp_path):
    write(tmp_path, {"g.csv": "from,to,fa,year\na,b,2,2001\nb,c,3,2002\n"})
    with pytest.raises(je.InputError, match="--graph-column year"):
        je.import_graphs(tmp_path, weight_column="fa")


def test_many_numbered_relations_are_no_targets(tmp_path):
    triples = np.random.default_rng(0).integers([300, 237, 300], size=(200, 3))
    np.savetxt(tmp_path / "g.txt", triples, "%d")
    with pytest.raises(je.InputError, match=r"relation.*--graph-column 2"):
        je.import_graphs(tmp_path, directed=True)


def test_the_account_prints_the_description(tmp_path):
    write(tmp_path, {"g.csv": "fa;from;to;relation\n0,5;a;b;x\n1;b;c;y\n"})
    graphs = je.import_graphs(tmp_path, source_column="from", format="edgelist")
    facts = "semicolon-separated, decimal comma, header, from as source, to as target, fa as weight"
    assert f"Read as edges, {facts}" in je.info(graphs)
