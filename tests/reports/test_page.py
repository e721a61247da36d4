"""The page, as a browser reads it."""

import base64
import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import jointembed as je
from jointembed.store.ownership import check_replaceable


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.addresses, self.pictures = set(), [], [], {}
        self.ids = set()
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.add(tag)
        self.ids.add(attrs.get("id"))
        self.addresses += [attrs[name] for name in ("src", "href") if name in attrs]
        if tag == "img":
            self.pictures[attrs["alt"]] = base64.b64decode(attrs["src"].partition(",")[2])

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.fixture(scope="module")
def everything(tmp_path_factory, graphs, fit, regression, classes, links, association):
    interpretation = je.interpret(fit, graphs=graphs, resamples=2)
    warned = fit.assign_attrs(warnings='["Mind <b>this</b>."]')
    flat = association.drop_vars("MNI_z")  # one view is drawn in a third of the time
    output = tmp_path_factory.mktemp("page") / "report.html"
    results = [graphs, warned, regression, classes, interpretation, links, flat]
    return je.report(results, output, title="<i>Title</i>", color="$k^$<b>")


def test_the_page_shows_each_result(everything, fit, regression, classes):
    page = Page(everything)
    headlines = fit.attrs["relative_loss"], regression["r_squared"], classes["accuracy"]
    assert {f"{float(value):.3g}" for value in headlines} <= set(page.texts)
    assert set(page.pictures) >= {
        *("The graphs", "Loss curve", "Components", "Forward pattern", "Confusion table"),
        *("Stability", "Reconstructions", "Scores", "Singular values", "Training loss of sgd"),
        *("Component 2 as a network", "The effect of dose at its coordinates"),
    }
    assert not [name for name in page.pictures if "noise" in name]  # a null result has no place


def test_findings_and_their_warnings_come_first_and_methods_last(everything):
    page = Page(everything)
    opening = page.texts[page.texts.index("Findings") : page.texts.index("Contents")]
    answers = [text for text in opening if text.endswith(".")]
    assert answers[0].startswith("No graph lies far from the rest")
    assert answers[1].startswith("The graphs are associated with dose (p = 0.01, the least")
    assert "Mind <b>this</b>." in opening
    assert {address[1:] for address in page.addresses if address[0] == "#"} <= page.ids
    methods = " ".join(filter(None, page.texts[page.texts.index("9. Methods") + 1 :]))
    assert methods.startswith("The data were 12 undirected graphs on 20 vertices")
    assert methods.count("were embedded by") == 1  # though four results come from that fit
    assert "with 2 components (untransformed weights; least squares" in methods
    assert "taken as independent. P-values came from 19 sign flips" in methods
    assert "30% of each graph's pairs were held out" in methods


def test_names_stay_text_and_nothing_is_fetched(everything, awkward):
    page = Page(everything)
    assert not page.tags & {"script", "b", "i", "link"}
    assert {"<i>Title</i>", "Mind <b>this</b>."} <= set(page.texts)
    assert any(awkward in text for text in page.texts)
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    drawn = {name: ElementTree.fromstring(svg) for name, svg in page.pictures.items()}
    assert "observed $a^$<b>" in drawn["Predictions and terms"].itertext()
    words = "".join(drawn["The effect of dose as a network"].itertext())
    assert all(text in words for text in ("$block^$", "low minus $high^$", "<script>x"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_chromium_draws_every_picture(everything, tmp_path):
    # The same page, with leave to run one script that counts the pictures.
    count = "document.title = [...document.images].filter(i => i.naturalWidth).length + ' drawn'"
    text = Path(everything).read_text(encoding="utf-8").replace("default-src", "frame-src")
    (tmp_path / "page.html").write_text(f'{text}<body onload="{count}">', encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", "page.html"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert f"<title>{text.count('<img ')} drawn</title>" in done.stdout


def test_the_command_reports_on_a_folder_and_replaces_only_its_own_page(tmp_path, cli, classes):
    je.simulate_mreg(graphs=5, vertices=8, output=tmp_path / "job/graphs.zarr")
    je.embed(tmp_path / "job/graphs.zarr", 2, method="omnibus", output=tmp_path / "job/fit.zarr")
    cli("report", "job", "-o", "report.html")
    assert {"The graphs", "Features"} <= set(Page(tmp_path / "report.html").pictures)
    je.report(classes, tmp_path / "report.html", overwrite=True)
    (tmp_path / "mine.html").write_text("<p>mine</p>")
    with pytest.raises(je.InputError, match="even with --overwrite"):
        je.report(classes, tmp_path / "mine.html", overwrite=True)


def test_figures_are_saved_as_vectors_and_never_over_a_users_file(tmp_path, cli, graphs, classes):
    je.predict(classes, graphs, output=tmp_path / "new.zarr")
    cli("report", "new.zarr", "-o", "page.html", "--figures", "svg,pdf")
    pdf, svg = sorted((tmp_path / "page-figures").iterdir())
    assert (pdf.name, svg.name) == ("01-predictions.pdf", "01-predictions.svg")
    assert "predicted $k^$<b>" in ElementTree.parse(svg).getroot().itertext()
    assert b"/FontFile2" in pdf.read_bytes()  # TrueType, which journals take
    assert b"/Subtype /Image" not in pdf.read_bytes()
    assert all(check_replaceable(str(each), overwrite=True) for each in (pdf, svg))
    svg.write_text("<svg>mine</svg>")
    with pytest.raises(je.InputError, match="even with --overwrite"):
        je.report(tmp_path / "new.zarr", tmp_path / "page.html", figures="svg", overwrite=True)


def test_a_projection_is_shown_with_its_collection_if_that_is_there(tmp_path):
    graphs = je.simulate_mreg(graphs=1, vertices=8, output=tmp_path / "graphs.zarr")
    projected = je.project(je.embed(je.simulate_mreg(vertices=8), 1, method="eigenmap"), graphs)
    assert "graphs.zarr" in Page(je.report(projected, tmp_path / "a.html")).texts
    shutil.rmtree(tmp_path / "graphs.zarr")
    texts = Page(je.report(projected, tmp_path / "b.html")).texts
    assert "graphs.zarr" not in texts
    assert "Projection (eigenmap)" in texts


def test_a_hundred_thousand_graphs_and_vertices_make_a_small_page(tmp_path, fit):
    size, rng = 100_000, np.random.default_rng(0)
    fit = fit.drop_vars("_$a^$<b>")  # a second colour would only draw the same points again
    large = fit.isel(graph=np.arange(size) % 12, vertex=np.arange(size) % 20)
    for name in ("loadings", "components"):
        large[name].values = rng.standard_normal(large[name].shape)
    page = je.report(
        large.assign_coords(graph=range(size), vertex=range(size)), tmp_path / "a.html"
    )
    assert os.path.getsize(page) < 2e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "page.pdf"}, "like report.html"),
        ({"output": "page.html", "color": "absent"}, "No fit here has the covariate"),
        ({"output": "page.html", "by": "absent"}, "no vertex attribute 'absent'"),
    ],
)
def test_a_mistake_writes_nothing(tmp_path, monkeypatch, fit, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(je.InputError, match=message):
        je.report(fit, **options)
    assert not os.listdir()
