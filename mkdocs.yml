site_name: spkengine
site_description: Recognise people by their voices
use_directory_urls: false # So that site/index.html also works with no server.

theme:
  name: readthedocs # It carries its own fonts and scripts.
  highlightjs: false # That would be fetched. Pygments colours the code instead.
extra_css: [style.css]

nav:
  - index.md
  - Guides:
      - guides/verify.md
      - guides/voiceprints.md
      - guides/postgres.md
      - guides/label.md
      - guides/models.md
      - guides/plugin.md
      - guides/service.md
      - guides/cluster.md
  - Reference:
      - reference/cli.md
      - reference/python.md
      - reference/settings.md
      - reference/app.md
      - reference/http.md
      - reference/plugins.md
      - reference/kernels.md
      - reference/formats.md
      - reference/security.md
  - Background:
      - methods.md
      - model-card.md
      - measurements.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_"]
            group_by_category: false
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
