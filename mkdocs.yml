site_name: leastwise
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
nav:
  - Home: index.md
  - A worked analysis: tutorial.md
  - Formulas: formulas.md
  - Fits and predictions: fits.md
  - Robust errors and absorbed factors: errors.md
  - What a model says: effects.md
  - Gaps, names and rare levels: missing.md
  - Diagnostics: diagnostics.md
  - Choosing a search: searching.md
  - Predicting well: prediction.md
  - Discovering curves and interactions: discover.md
  - Honest inference: inference.md
  - Files: files.md
  - Limits: limits.md
  - Large data: large-data.md
  - The command line: command-line.md
  - scikit-learn: scikit-learn.md
  - Coming from R, statsmodels or SAS: coming-from.md
  - Performance and accuracy: performance.md
  - Architecture: architecture.md
  - How best subsets are proved: subsets-method.md
  - API reference: api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            members_order: source
            filters: ["!^_"]
            show_bases: false
            inherited_members: true
            docstring_options: { warn_unknown_params: false }
            extensions: [docs/fence_examples.py]
