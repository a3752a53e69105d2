project:
  type: website
  output-dir: _docs

format:
  html:
    theme: [default, site.scss]
    toc: true
    html-math-method: mathml # needs no network
    grid:
      body-width: 1060px # source lines have up to 120 characters
      sidebar-width: 320px

website:
  title: rgdl_nb
  page-navigation: true
  sidebar:
    style: docked
    search: true
    collapse-level: 1
    contents:
      - { text: Overview, href: index.ipynb }
      - { section: Guides, contents: 09_guides/*.ipynb }
      - reference.ipynb
      - { section: "1\\. Back end", contents: 01_backend/*.ipynb }
      - { section: "2\\. Graphs", contents: 02_graphs/*.ipynb }
      - { section: "3\\. The discrepancy", contents: 03_discrepancy/*.ipynb }
      - { section: "4\\. Solvers", contents: 04_solver/*.ipynb }
      - { section: "5\\. Dictionary learning", contents: 05_dictionary/*.ipynb }
      - { section: "6\\. Graphs from samples", contents: 06_estimation/*.ipynb }
      - { section: "7\\. Data and plots", contents: 07_data/*.ipynb }
      - { section: "8\\. Experiments", contents: 08_experiments/*.ipynb }
      - { section: "9\\. The command", contents: 10_command/*.ipynb }

from: markdown-smart # quotes stay straight, as they are typed in code
filters: [filters.lua]
