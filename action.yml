name: cudaguard probe
description: Check a CUDA toolkit, build directory, Python environment, built files or a container image, without a GPU.
branding:
  icon: shield
  color: green

inputs:
  paths:
    description: >-
      Programs, libraries, directories or wheels to check, one per line. Wildcards are expanded.
      With image, the paths are inside the image, and are taken literally.
  image:
    description: >-
      A container image to check. This is the path of an archive, an OCI layout or a root directory,
      or else the name of an image in the runner's Docker, such as my-server:latest.
  platform:
    description: The platform to check in a multi-platform image, such as linux/arm64.
  build-dir:
    description: A CMake, Meson or Ninja build directory to check.
  python:
    description: The Python interpreter whose packages to check.
  target-arch:
    description: The GPUs to check against, such as 86,90 or H100.
  target-driver:
    description: The driver version to check against, such as 570.
  runtime:
    description: Whether the result will run on the runner (here) or on another machine (elsewhere).
  args:
    description: Further options for cudaguard probe, separated by whitespace.
  working-directory:
    description: The directory to run in.
    default: .

runs:
  using: composite
  steps:
    # Inputs reach the script as environment variables, so that none of them is run as code.
    - name: Run cudaguard probe
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_PLATFORM: ${{ inputs.platform }}
        INPUT_BUILD_DIR: ${{ inputs.build-dir }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_TARGET_ARCH: ${{ inputs.target-arch }}
        INPUT_TARGET_DRIVER: ${{ inputs.target-driver }}
        INPUT_RUNTIME: ${{ inputs.runtime }}
        INPUT_ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/.github/probe.sh"
