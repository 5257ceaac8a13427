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
  - Home: index.md
  - First steps:
      - Tutorial: tutorial.md
      - Choose a method: methods.md
      - Gallery: gallery.md
  - "Guide: describe a problem":
      - Simulators and Gymnasium: your-problem.md
      - Finite MDPs: models.md
      - Savings and inventory: shocks.md
      - Unlisted states and observations: states.md
  - "Guide: train an agent":
      - Training and evaluation: learning.md
      - Linear features: features.md
      - DQN and batch methods: nonlinear.md
      - Continuous actions: continuous-actions.md
      - PPO: ppo.md
      - Exploration bonuses: exploration.md
      - Hard exploration tasks: hard-exploration.md
  - "Guide: solve a model":
      - MDPs: planning.md
      - Soft and constrained MDPs: soft-and-constrained.md
      - POMDPs: pomdps.md
  - "Guide: use logged data":
      - Learning from logs: logs.md
      - Off-policy evaluation: off-policy-evaluation.md
  - "Guide: run bandits":
      - Simulation: bandits.md
      - Live decisions: live-bandits.md
      - Evaluation from logs: off-policy-bandits.md
  - "Guide: write your own algorithm":
      - Loops, update rules and policies: your-loop.md
      - Custom features: your-features.md
      - Compiling: compiling.md
  - "Guide: run experiments":
      - Sweeps: sweeps.md
      - Processes and clusters: workers.md
      - Saving: saving.md
      - Plots: plots.md
  - "Guide: move from another library":
      - pymdptoolbox: moving-from-pymdptoolbox.md
      - QuantEcon: moving-from-quantecon.md
      - MABWiser: moving-from-mabwiser.md
  - Reference:
      - Agents: agents.md
      - Built-in environments: environments.md
      - Solvers and error bounds: solvers.md
      - Bandit rules: bandit-rules.md
      - Tables and logs: log-format.md
      - Confidence intervals: intervals.md
      - Speed: speed.md
      - Size limits: limits.md
      - API: api.md
  - Develop tdzero:
      - Contributing: contributing.md
      - Mutation testing: mutation.md
