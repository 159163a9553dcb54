# `make docs` builds this site, and `make docs-serve` shows it. The hooks are in tools/site.
site_name: xgnn
site_description: Graph neural networks for JAX and PyTorch
site_dir: build/site
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

nav:
  - Home: index.md
  - Quick start: quickstart.md
  - Tutorials:
      - tutorials/switching-from-pyg.md
      - tutorials/writing-a-layer.md
      - tutorials/potential.md
      - tutorials/recommender.md
  - Guide:
      - Switching to xgnn:
          - from-pyg.md
          - PyG's names: pyg-names.md
          - torch-scatter.md
          - from-jraph.md
      - Models:
          - layers.md
          - models.md
          - pooling.md
          - potentials.md
          - link-prediction.md
      - Your own layers:
          - message-passing.md
          - fusion.md
          - writing-layers.md
          - operators.md
          - inputs.md
      - Between frameworks:
          - from-torch.md
          - checkpoints.md
          - checkpoint-format.md
          - equinox.md
          - padding.md
          - tracing.md
      - Data:
          - data.md
          - reading.md
          - loaders.md
          - sampling.md
          - transforms.md
      - Running:
          - training.md
          - scaling.md
          - gpu.md
          - numerics.md
          - limits.md
      - glossary.md
  - Performance:
      - performance.md
      - gpu-costs.md
  - API:
      - xgnn: api/xgnn.md
      - Layers:
          - Overview: api/layers.md
          - api/layers/conv.md
          - api/layers/aggr.md
          - api/layers/norm.md
          - api/layers/pool.md
          - api/layers/dense.md
          - api/layers/models.md
          - api/layers/functions.md
      - Hosts: api/hosts.md
      - Operators: api/ops.md
      - Data: api/data.md
      - Transforms: api/transforms.md
      - Metrics: api/metrics.md
      - Checkpoints: api/checkpoint.md
      - Potentials: api/potentials.md
      - Scatter: api/scatter.md
      - Initialisers: api/inits.md
      - Specs: api/spec.md
      - Building blocks: api/blocks.md
  - Contributing:
      - contributing.md
      - design.md
      - adding-a-kernel.md
      - testing.md
      - Changelog: changelog.md
      - Licence: licence.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own fonts, so that nothing is fetched from elsewhere
  icon:
    logo: material/graph-outline
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      accent: deep orange
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      accent: deep orange
      toggle: { icon: material/weather-sunny, name: Switch to light mode }
  features:
    - content.code.copy
    - content.tabs.link
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - navigation.top
    - toc.follow
extra_css: [site.css]

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - tables
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that GitHub makes, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tabbed: { alternate_style: true }

hooks:
  - tools/site/formulas.py
  - tools/site/reference.py
  - tools/site/root_pages.py

plugins:
  - search:
      separator: '[\s\-.,:!=\[\]()"`/]+' # at dots too, so that `spmm` finds `ops.spmm`
  - autorefs
  - mkdocstrings:
      custom_templates: tools/site/templates
      handlers:
        python:
          options:
            extensions: [tools/site/public_api.py]
            docstring_options: { warn_missing_types: false, returns_multiple_items: false }
            docstring_section_style: list
            filters: ["!^_"]
            group_by_category: false
            line_length: 1000 # site.css wraps the signatures
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_members_full_path: true
            show_source: false
