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
  - Guides:
      - functional-cohort.md
      - structural-cohort.md
      - multiplex-network.md
      - event-log.md
      - on-a-cluster.md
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
      - design.md
      - weights.md
      - embedding.md
      - communities.md
      - link-prediction.md
      - changes.md
      - reports.md
  - Running:
      - jobs.md
      - sweeps.md
      - cluster.md
      - deploy.md
      - limits.md
  - Evidence:
      - methods.md
      - validation.md
      - performance.md
  - API reference:
      - api.md
      - results.md
  - More:
      - glossary.md
      - architecture.md
