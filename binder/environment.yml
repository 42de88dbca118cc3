# Binder reads this file, not the one at the root. tests/test_packaging.py keeps the two in step.
name: dagkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - ipykernel>=6.29
  - ipython>=8.18
  - ipywidgets>=8.1
  - jupyter_client>=8.6
  - jupyterlab>=4.2
  - matplotlib-base>=3.8
  - nbformat>=5.10
  - nbval>=0.11
  - psutil>=5.9
  - pygments>=2.19
  - traitlets>=5.14
  - pip
  - pip:
      - anywidget>=0.9,<0.12
      - filecheck>=1.0.6,<1.1
      - graphviz>=0.20
      - lark>=1.2
      # conda-forge's build of llvmlite prints no DAGs.
      - llvmlite>=0.50,<0.51; (sys_platform != 'darwin' or platform_machine != 'x86_64') and (sys_platform != 'win32' or platform_machine != 'ARM64')
      - py-rattler>=0.30; sys_platform == 'linux'
      - pygraphviz>=2  # this wheel carries Graphviz
      - z3-solver>=4.13
