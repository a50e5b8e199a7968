site_name: cudaguard-build
site_description: Stop a broken CUDA build at configure time, with the cause and a fix
strict: true
theme: readthedocs
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Getting started: getting-started.md
  - FAQ: faq.md
  - Guides:
      - Guard any command: run.md
      - CMake projects: cmake.md
      - pip and uv builds: wheels.md
      - PyTorch extensions: extensions.md
      - Get a toolkit: toolkit.md
      - Check a machine or a build: probe.md
      - Python environments: python.md
      - Check for another machine: shipping.md
      - Check a container image: images.md
      - Explain a log: diagnose.md
      - Windows: windows.md
  - Reference:
      - Command line: cli.md
      - Settings: settings.md
      - Findings: findings.md
      - Reports: report.md
      - Driver checks: driver.md
      - Limits: limits.md
  - About:
      - How it works: how-it-works.md
      - Accuracy: proof.md
      - Speed: speed.md
      - Developing: developing.md
