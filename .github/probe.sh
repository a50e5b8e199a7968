#!/usr/bin/env bash
# The one step of action.yml. It is a file of its own so that shellcheck and the tests can run on it.
set -euo pipefail

# The job's own Python runs the check, so that its packages are the ones checked. Nothing is added to it.
python=$(command -v python || command -v python3) || python=
if [[ ! $python ]] || ! "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
  echo "::error title=cudaguard::Python 3.10 or later is required; add actions/setup-python before this step"
  exit 2
fi
installed=$(mktemp -d "$RUNNER_TEMP/cudaguard.XXXXXX")
"$python" -m pip install --quiet --disable-pip-version-check --no-warn-conflicts \
  --target "$installed" "$GITHUB_ACTION_PATH${INPUT_IMAGE:+[zstd]}"

read -r -d '' -a arguments <<<"$INPUT_ARGS" || true # read fails at the end of its input
[[ ! $INPUT_PLATFORM ]] || arguments+=("--platform=$INPUT_PLATFORM")
[[ ! $INPUT_BUILD_DIR ]] || arguments+=("--build-dir=$INPUT_BUILD_DIR")
[[ ! $INPUT_PYTHON ]] || arguments+=("--python=$INPUT_PYTHON")
[[ ! $INPUT_TARGET_ARCH ]] || arguments+=("--target-arch=$INPUT_TARGET_ARCH")
[[ ! $INPUT_TARGET_DRIVER ]] || arguments+=("--target-driver=$INPUT_TARGET_DRIVER")
[[ ! $INPUT_RUNTIME ]] || arguments+=("--runtime=$INPUT_RUNTIME")

paths=()
while read -r pattern; do
  [[ $pattern ]] || continue
  matches=()
  [[ $INPUT_IMAGE || -e $pattern ]] || mapfile -t matches < <(compgen -G "$pattern")
  paths+=("${matches[@]:-$pattern}") # a pattern that matches nothing is passed on, and reported as missing
done <<<"${INPUT_PATHS//$'\r'/}"

arguments+=(${paths[0]:+--} "${paths[@]}")
probe=("$python" "$installed/cudaguard_build" probe --format github)

# probe also takes PATH:NAME for one image of several, and the prefixes that skopeo and buildah write.
is_on_disk() {
  [[ -e $1 || -f ${1%%:*} || -f ${1%%:*}/oci-layout || $1 =~ ^(docker-archive|oci-archive|oci): ]]
}

[[ $INPUT_IMAGE ]] || exec "${probe[@]}" "${arguments[@]}"
if is_on_disk "$INPUT_IMAGE"; then
  exec "${probe[@]}" "--image=$INPUT_IMAGE" "${arguments[@]}"
fi

set +e
docker save -- "$INPUT_IMAGE" | (
  "${probe[@]}" --image=- "${arguments[@]}"
  status=$?
  cat >/dev/null # if probe stops early, docker must not fail on a closed pipe
  exit "$status"
)
statuses=("${PIPESTATUS[@]}")
if ((statuses[0])); then
  echo "::error title=cudaguard::docker save failed; image must be an existing path, or the name of an image" \
    "in the runner's Docker (pull it first, or build it with --load)"
  exit 2
fi
exit "${statuses[1]}"
