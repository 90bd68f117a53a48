#!/usr/bin/env bash
# Runs the main jobs of a wheel, the only argument, on the lowest version that is allowed of each dependency.
set -euo pipefail
wheel=$(realpath "$1")
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python -m venv --without-pip "$scratch"
export UV_PYTHON=$scratch/bin/python

# To uv, the dependencies of a wheel are not direct ones, but those in pyproject.toml are.
lowest() { uv pip install --quiet --resolution lowest-direct --only-binary :all: "$wheel" -r pyproject.toml "$@"; }
tests() { "$scratch/bin/pytest" --quiet --disable-warnings -p no:cacheprovider "$@"; }

lowest --extra server --extra cluster -r plugins/spkengine-neural/pyproject.toml
uv pip install --quiet --no-deps plugins/spkengine-neural/
uv pip install --quiet pytest pytest-xdist httpx # uv keeps the versions that are there.
tests --numprocesses 2 \
    tests/cluster/test_identify.py::test_the_command_resumes_on_a_cluster_what_began_here \
    tests/evaluation/test_evaluate.py::test_a_folder_is_measured_with_sessions_apart \
    tests/interfaces/test_{cli,help,voiceprint_commands}.py \
    tests/server/test_calls.py::test_answers_are_pythons_own \
    tests/server/test_live.py::test_turns_are_pythons_own_however_the_bytes_are_cut \
    tests/tui/test_enroll.py::test_from_an_empty_store_to_an_accepted_claim

network=${SPKENGINE_TEST_DATA:-../shared}/models/campplus-for-tests.onnx
if [ -f "$network" ]; then # The plugin's own tests need onnx, which would bring a newer protobuf.
    "$scratch/bin/spkengine" compare --backend neural -o "model_file=$network" \
        python/spkengine/demo/samples/{enroll/john/passage,probes/john}.opus
fi

# Apart, since this extra takes a newer NumPy and SciPy than the rest must.
lowest --extra metrics
tests tests/evaluation/test_diarization_error.py::test_recordings_are_labelled_and_measured
echo "spkengine works on the lowest versions"
