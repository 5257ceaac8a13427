site_name: tdzero
strict: true
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            # The fields that `@description` makes into parameters cannot be seen in the source.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - tutorial.md
  - Learning:
      - learning.md
      - agents.md
      - features.md
      - your-features.md
      - nonlinear.md
      - exploration.md
  - Problems:
      - environments.md
      - models.md
      - shocks.md
      - your-problem.md
      - states.md
      - your-loop.md
      - compiling.md
      - logs.md
      - planning.md
      - soft-and-constrained.md
      - pomdps.md
  - Bandits:
      - bandits.md
      - live-bandits.md
      - off-policy-bandits.md
      - off-policy-evaluation.md
  - Experiments:
      - sweeps.md
      - workers.md
      - saving.md
      - plots.md
      - gallery.md
  - Moving over:
      - moving-from-pymdptoolbox.md
      - moving-from-quantecon.md
      - moving-from-mabwiser.md
  - speed.md
  - limits.md
  - api.md
  - contributing.md
  - mutation.md
