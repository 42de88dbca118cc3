# conda env create -f environment.yml && conda activate dagkit && dagkit lab
name: dagkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - matplotlib-base>=3.8
  - nbclient>=0.10
  - nbval>=0.11
  - pygments>=2.17
  - pip
  - pip:
      - anywidget>=0.9
      - filecheck>=1.0.6,<1.1
      - graphviz>=0.20
      - lark>=1.2
      - llvmlite>=0.50,<0.51  # conda-forge's build prints no DAGs
      - py-rattler>=0.30; sys_platform == 'linux'
      - pygraphviz>=2  # this wheel carries Graphviz
      - z3-solver>=4.13
      - --editable .
