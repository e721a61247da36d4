site_name: jointembed
site_dir: build/site
use_directory_urls: false  # so that the pages also open from a disk
exclude_docs: "*.py"
theme:
  name: mkdocs
  highlightjs: false  # it would be fetched from another site
  navigation_depth: 3

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Data:
      - importing.md
      - text-files.md
      - time-series.md
      - events.md
      - bipartite.md
      - data.md
      - storage.md
  - Analyses:
      - association.md
      - prediction.md
      - covariates.md
      - weights.md
      - embedding.md
      - likelihoods.md
      - inference.md
      - communities.md
      - clusters.md
      - link-prediction.md
      - changes.md
      - forecasts.md
      - reports.md
  - Running:
      - jobs.md
      - sweeps.md
      - cluster.md
      - deploy.md
  - Reference:
      - api.md
      - results.md
      - glossary.md
      - experiments.md
      - performance.md
      - limits.md
      - architecture.md
