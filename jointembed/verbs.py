"""The table of verbs, which the command line, jobs, sweeps, the report and the package read.

It holds only names, and a folder is imported when its verb is used, so that `--help` is quick.
`docs/architecture.md` shows how to add a row.
"""

from dataclasses import KW_ONLY, dataclass
from pkgutil import resolve_name
from typing import Any

from jointembed.declarations import Attribute, Variable

GRAPHS = "graphs"  # the collection, as something that a stage of a job reads


@dataclass(frozen=True)
class Verb:
    """One thing that jointembed does: a function, its command, and its stage in a job.

    Its code is in `analyses/<folder>`, in modules with fixed names. `run` has its function. If it
    has a `kind` of result, `variables` declares what that holds, `narration` says it in words, and
    `figures` draws it.
    """

    name: str  # of the command and of a job's table; a second word is a subcommand, or `model`
    help: str  # of the command; its first line is the summary
    _: KW_ONLY

    folder: str
    function: str  # public as `jointembed.<function>`; without one there is no command either
    settings: str  # the class of its options, as "module:Class" under `jointembed`

    # As a command:
    arguments: str = ""  # positional, as its usage shows them
    output_required: bool = True
    takes_workers: bool = True  # whether it has the options that say where work runs
    refits: bool = False  # whether it also takes the fit's collection, as `graphs`

    # As a stage of a job:
    output: str = ""  # its file in the job's folder; without one it is no stage
    reads: tuple[str, ...] = ()  # its input, as the stem of a stage's output; `result` picks one

    # Its result:
    kind: str = ""  # the result's attribute `kind`; of verbs that share a kind, one names it
    has_fixed_variables: bool = True  # if not, it has no module `variables`, and is not checked
    headlines: tuple[str, ...] = ()  # the scores that a sweep shows unasked
    plots: tuple[str, ...] = ()  # functions of `figures` that are public

    @property
    def stage(self) -> str:
        """The name of its command, and of its table in a job."""
        return self.name.split()[0]

    @property
    def summary(self) -> str:
        return self.help.partition("\n")[0]

    @property
    def settings_class(self) -> Any:
        return resolve_name(f"jointembed.{self.settings}")

    def load(self, module: str, name: str) -> Any:
        """Something from one of the folder's modules."""
        return resolve_name(f"jointembed.analyses.{self.folder}.{module}:{name}")

    @property
    def declarations(self) -> tuple[Variable | Attribute, ...]:
        """What its result holds."""
        if not (self.kind and self.has_fixed_variables):
            return ()
        return self.load("variables", "DECLARATIONS")

    @property
    def variables(self) -> list[Variable]:
        return [entry for entry in self.declarations if isinstance(entry, Variable)]

    @property
    def scores(self) -> tuple[str, ...]:
        """The names of the variables and attributes that a sweep keeps."""
        names = [entry.name for entry in self.declarations if entry.score]
        return tuple(dict.fromkeys(names))


# Commands whose subcommands are verbs, with their help.
GROUPS = {"simulate": "Draw a collection of random graphs."}

# In the order in which a job runs them, and a report shows them.
VERBS = (
    Verb(
        "import",
        """Read graph files into a collection.

        Each SOURCE is a file, a folder, an archive or a glob. Formats are told from the files: edge
        lists, matrices and tables of many graphs in text, xlsx or Parquet; GraphML, GEXF, CIFTI,
        Matrix Market, NumPy, MATLAB, netCDF and Zarr. With --timeseries, regions' signals become
        correlation matrices.""",
        folder="collection",
        function="import_graphs",
        settings="formats.settings:ImportSettings",
        arguments="SOURCE...",
        output="graphs.zarr",
        kind="collection",
        has_fixed_variables=False,
        plots=("plot_graphs",),
    ),
    Verb(
        "simulate mreg",
        "Graphs that share planted components, each with its own loadings.",
        folder="collection",
        function="simulate_mreg",
        settings="simulate.settings:MregSettings",
        output="graphs.zarr",
    ),
    Verb(
        "simulate sbm",
        "Stochastic block models with equal, disjoint blocks.",
        folder="collection",
        function="simulate_sbm",
        settings="simulate.settings:SbmSettings",
        output="graphs.zarr",
    ),
    Verb(
        "simulate overlapping-sbm",
        "Block models in which each vertex also has a secondary block.",
        folder="collection",
        function="simulate_overlapping_sbm",
        settings="simulate.settings:OverlappingSbmSettings",
        output="graphs.zarr",
    ),
    Verb(
        "embed",
        """Learn shared components and each graph's loadings.

        GRAPHS is a collection, or a Zarr array of shape (m, n, n).""",
        folder="embed",
        function="embed",
        settings="features.settings:EmbedSettings",
        arguments="GRAPHS",
        output="fit.zarr",
        reads=(GRAPHS,),
        kind="embedding",
        headlines=("component_error",),
        plots=(
            "plot_loss",
            "plot_residuals",
            "plot_loadings",
            "plot_loadings_by",
            "plot_components",
        ),
    ),
    Verb(
        "project",
        """Embed new graphs with an earlier fit.

        GRAPHS get the components and the preprocessing of FIT.""",
        folder="embed",
        function="project",
        settings="analyses.embed.settings:ProjectSettings",
        arguments="FIT GRAPHS",
    ),
    Verb(
        "score",
        """Score listed pairs with a fit.

        PAIRS is a table with the columns graph, source and target. Each row gets the fitted
        weight, which for a Bernoulli fit is the probability of an edge.""",
        folder="score",
        function="score",
        settings="analyses.score.settings:ScoreSettings",
        arguments="FIT PAIRS",
        output_required=False,
        output="scores.zarr",
        reads=("fit",),
        kind="scores",
    ),
    Verb(
        "communities",
        """Find the groups that the vertices form.

        All of GRAPHS count together. The result gives each graph's strength within and between the
        groups, and serves as --by for associate and report.""",
        folder="communities",
        function="communities",
        settings="analyses.communities.settings:CommunitiesSettings",
        arguments="GRAPHS",
        output_required=False,
        output="communities.zarr",
        reads=(GRAPHS,),
        kind="communities",
        headlines=("n_communities",),
        plots=("plot_communities", "plot_community_strengths", "plot_flows"),
    ),
    Verb(
        "cluster-graphs",
        """Find the kinds of graphs, by their shape.

        Size plays no part. The result has a map of GRAPHS, and the vertices and edges that set
        each cluster apart.""",
        folder="clusters",
        function="cluster_graphs",
        settings="analyses.clusters.settings:ClusterGraphsSettings",
        arguments="GRAPHS",
        output_required=False,
        output="clusters.zarr",
        reads=(GRAPHS,),
        kind="clusters",
        headlines=("n_clusters",),
        plots=("plot_clusters",),
    ),
    Verb(
        "regress",
        """Predict a number from the graphs, and test that.

        FIT is a collection, to predict from all its pairs, or a result of embed or project, to
        regress on its loadings.""",
        folder="regress",
        function="regress",
        settings="analyses.regress.settings:RegressSettings",
        arguments="FIT",
        output_required=False,
        refits=True,
        output="regression.zarr",
        reads=("fit", GRAPHS),
        kind="regression",
        headlines=("r_squared", "cv_r_squared"),
        plots=("plot_regression", "plot_effect", "plot_sites"),
    ),
    Verb(
        "classify",
        """Predict a class from the graphs, and test that.

        FIT is a collection, to predict from all its pairs, or a result of embed or project, to
        predict from its features.""",
        folder="classify",
        function="classify",
        settings="analyses.classify.settings:ClassifySettings",
        arguments="FIT",
        output_required=False,
        refits=True,
        output="classes.zarr",
        reads=("fit", GRAPHS),
        kind="classification",
        headlines=("accuracy",),
        plots=("plot_confusion", "plot_calibration"),
    ),
    Verb(
        "predict",
        """Apply a regression or classification to new graphs.

        RESULT is from regress or classify. The training collection is not needed.""",
        folder="predict",
        function="predict",
        settings="analyses.predict.settings:PredictSettings",
        arguments="RESULT GRAPHS",
        output_required=False,
        output="predictions.zarr",
        reads=("regression", "classes"),
        kind="prediction",
    ),
    Verb(
        "interpret",
        """Find the regions behind each component.

        RESULT is a fit or, for the regions behind its forward pattern, a regression.""",
        folder="interpret",
        function="interpret",
        settings="analyses.interpret.settings:InterpretSettings",
        arguments="RESULT",
        output_required=False,
        refits=True,
        output="interpretation.zarr",
        reads=("fit", "regression"),
        kind="interpretation",
        headlines=("stability",),
        plots=("plot_stability", "plot_top_vertices", "plot_groups"),
    ),
    Verb(
        "changes",
        """Find when a series changed, and its unusual snapshots and vertices.

        SERIES is a collection, or a fit of one. Cycles such as the week are taken out. Structure
        and volume are reported apart, with the vertices and edges behind each finding.""",
        folder="changes",
        function="changes",
        settings="analyses.changes.settings:ChangesSettings",
        arguments="SERIES",
        output_required=False,
        refits=True,
        output="changes.zarr",
        reads=("fit", GRAPHS),
        kind="changes",
        plots=("plot_timeline",),
    ),
    Verb(
        "linkpred",
        """Compare link-prediction methods on every graph.

        Pairs are held out of each graph, and each method scores them. With --forecast, whole
        snapshots are predicted from earlier ones. `jointembed edges` lists the top-scoring absent
        edges.""",
        folder="links",
        function="linkpred",
        settings="analyses.links.settings:LinkSettings",
        arguments="GRAPHS",
        output="links.zarr",
        reads=(GRAPHS,),
        kind="linkpred",
        headlines=("accuracy", "auroc"),
        plots=(
            "plot_metric",
            "plot_reconstructions",
            "plot_scores",
            "plot_dimensions",
            "plot_singular_values",
            "plot_training_loss",
        ),
    ),
    Verb(
        "edges",
        """List the top-scoring absent edges that linkpred found.

        LINKS is its result. Of a forecast, the likeliest edges of the next snapshot are listed. The
        output is a CSV file.""",
        folder="links",
        function="top_edges",
        settings="analyses.links.settings:EdgeSettings",
        takes_workers=False,
        arguments="LINKS",
        output_required=False,
    ),
    Verb(
        "associate",
        """Test whether a trait shows in the graphs, and find where.

        Seven tests look at all pairs of GRAPHS, and are combined. Vertices, groups of vertices and
        edges get p-values and effects, which `jointembed table` writes as CSV.""",
        folder="associate",
        function="associate",
        settings="analyses.associate.settings:AssociateSettings",
        arguments="GRAPHS",
        output_required=False,
        output="association.zarr",
        reads=(GRAPHS,),
        kind="association",
        plots=("plot_tests", "plot_association", "plot_vertex_effects", "plot_group_effects"),
    ),
    Verb(
        "table",
        """List the tests of all vertices, groups or edges.

        RESULT is from associate. The output is a CSV file.""",
        folder="associate",
        function="table",
        settings="analyses.associate.settings:TableSettings",
        takes_workers=False,
        arguments="RESULT",
        output_required=False,
    ),
    # A job's [sweep] table has a result, but no command or function.
    Verb(
        "sweep",
        "Run a job for each combination of some settings.",
        folder="sweep",
        function="",
        settings="",
        output="sweep.zarr",
        kind="sweep",
        has_fixed_variables=False,
        plots=("plot_sweep",),
    ),
    Verb(
        "report",
        """Write results as one HTML page.

        The page is self-contained. Each RESULT is a collection, a result, or a job's folder.""",
        folder="report",
        function="report",
        settings="analyses.report.settings:ReportSettings",
        arguments="RESULT...",
        output="report.html",
        plots=("plot_network",),
    ),
)
BY_KIND = {verb.kind: verb for verb in VERBS if verb.kind}
