site_name: fewlabel
site_dir: build/manual
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # A method's Parameters are written into its docstring when its class is made.
            force_inspection: true
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_", "!^set_.*_request$"]
nav:
  - index.md
  - Tutorials:
      - tutorials/text.md
      - tutorials/images.md
      - tutorials/tables.md
      - tutorials/multilabel.md
  - How-to guides:
      - how-to/choose-a-method.md
      - how-to/accept-rows.md
      - how-to/browser.md
      - how-to/labeling.md
      - how-to/rare-classes.md
      - how-to/biased-labels.md
      - how-to/messy-pools.md
      - how-to/text.md
      - how-to/pictures.md
      - how-to/teachers.md
      - how-to/training.md
      - how-to/generation.md
      - how-to/scale.md
      - how-to/gpu.md
      - how-to/serve.md
      - how-to/export.md
      - how-to/robustness.md
      - how-to/studies.md
      - how-to/add-a-method.md
      - how-to/troubleshooting.md
  - Explanation:
      - explanation/verdict.md
      - explanation/threshold.md
      - explanation/auto.md
      - explanation/teachers.md
      - explanation/multilabel.md
      - explanation/student.md
      - explanation/shift.md
      - explanation/open-set.md
      - explanation/active-learning.md
      - explanation/fast-path.md
      - explanation/fair-studies.md
      - explanation/findings.md
      - benchmarks.md
      - architecture.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/input.md
      - reference/files.md
      - reference/encoders.md
      - reference/methods.md
      - reference/networks.md
      - reference/recipes.md
      - reference/api/estimators.md
      - reference/api/methods.md
      - reference/api/extending.md
