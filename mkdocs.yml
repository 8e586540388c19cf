site_name: fastml
site_description: Fast multi-label learning, above all from over-tagged data
site_dir: build/site
strict: true
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
theme: {name: readthedocs, highlightjs: false}
extra_css: [wide-tables.css]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.snippets: {check_paths: true}
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_", "!^expected_failed_checks$"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorials/catalogue.md
      - tutorials/merge-raters.md
      - tutorials/photos.md
      - tutorials/text-tagger.md
      - tutorials/compare-methods.md
  - safety.md
  - Mending tags:
      [over-tagged.md, review.md, verdicts.md, cleaning.md, team.md, months.md, labelling.md, raters.md]
  - Models:
      [choosing.md, label-sets.md, text.md, hierarchy.md, large-data.md, model-files.md, own-parts.md]
  - Data: [files.md, exports.md, columns.md, images.md, encoders.md, datasets.md]
  - Research: [experiments.md, own-method.md, metrics.md, methods.md]
  - Look-up: [command-line.md, how-it-works.md, glossary.md, migrating.md]
  - Measurements: [leaderboard.md, accuracy.md, performance.md, studies.md]
  - API:
      - api/partial.md
      - api/multilabel.md
      - api/auditing.md
      - api/audit.md
      - api/data.md
      - api/metrics.md
      - api/experiments.md
      - api/models.md
  - Project: [changelog.md, contributing.md]
