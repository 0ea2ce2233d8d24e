site_name: fewlabel
site_dir: build/manual
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Tutorials:
      - tutorial-text.md
      - tutorial-images.md
      - tutorial-tables.md
  - Using it:
      - verdict.md
      - choosing.md
      - labeling.md
      - messy-pools.md
      - scale.md
      - export.md
      - mishaps.md
  - Methods:
      - methods.md
      - training.md
      - text.md
      - generation.md
      - adding-a-method.md
  - Research:
      - studies.md
      - findings.md
      - robustness.md
      - benchmarks.md
  - Reference:
      - commands.md
      - python.md
      - input.md
      - files.md
      - encoders.md
      - architecture.md
