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
      - tutorials/text.md
      - tutorials/images.md
      - tutorials/tables.md
  - How-to guides:
      - how-to/choose-a-method.md
      - how-to/labeling.md
      - how-to/messy-pools.md
      - how-to/text.md
      - how-to/training.md
      - how-to/generation.md
      - how-to/scale.md
      - how-to/export.md
      - how-to/robustness.md
      - how-to/studies.md
      - how-to/add-a-method.md
      - how-to/troubleshooting.md
  - Explanation:
      - explanation/verdict.md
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
