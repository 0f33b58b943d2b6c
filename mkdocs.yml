site_name: zoo
site_description: A model zoo for medical imaging.
# Plain .html files, so that the built site also opens from a folder, with no server.
use_directory_urls: false

theme:
  name: material
  font: false  # the default is fetched from another host
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra:
  generator: false
extra_css: [manual.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences

hooks:
  - scripts/reference/command_line.py
  - scripts/reference/python_names.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start here: index.md
  - Tutorials:
      - tutorials/first-slide.md
      - tutorials/cohort.md
      - tutorials/survival.md
      - tutorials/search.md
      - tutorials/radiographs.md
      - tutorials/vessels.md
      - tutorials/measures.md
      - tutorials/plugin.md
      - tutorials/own-loop.md
  - Get answers for slides:
      - models.md
      - public-models.md
      - slides.md
      - answers.md
      - predicting.md
      - viewer.md
      - annotations.md
  - Train on your cohort:
      - encoders.md
      - training.md
      - fine-tuning.md
      - hub-data.md
      - tables.md
      - patients.md
      - targets.md
      - studies.md
      - evaluation.md
      - benchmarks.md
      - tiles.md
      - classifiers.md
  - Tune and scale:
      - tuning.md
      - scaling.md
      - gpu.md
  - Work with radiographs and text:
      - image-text.md
      - images.md
      - public-clip.md
      - sources.md
      - labeler.md
  - Segment and score vessels:
      - segmentation.md
      - classes.md
      - masks.md
      - measuring.md
  - Extend and share:
      - plugins.md
      - pytorch.md
      - hub.md
      - importing.md
  - Background:
      - aggregators.md
      - topology.md
      - connectivity.md
      - speed.md
      - architecture.md
  - Reference:
      - reference/index.md
      - reference/commands.md
      - reference/functions.md
      - reference/results.md
      - reference/extending.md
      - formats.md
      - limits.md
