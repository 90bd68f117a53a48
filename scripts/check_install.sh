#!/usr/bin/env bash
# Installs spkengine outside the checkout, with the plugins beside it, and enrols and verifies with it.
# Arguments say from what: any of wheel, sdist and git (the last commit). The default is all three.
# The wheel is then also tried on the lowest versions of its dependencies.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export SPKENGINE_OFFLINE=1
python -m venv environment
bin=$scratch/environment/bin

for source in ${*:-wheel sdist git}; do
    case $source in
        wheel)
            (cd "$root" && maturin build --quiet --release --out "$scratch")
            package=$(ls "$scratch"/*.whl)
            test "$(wc -c <"$package")" -le 12000000
            ;;
        sdist)
            (cd "$root" && maturin sdist --out "$scratch")
            package=$(ls "$scratch"/*.tar.gz)
            ;;
        git) package=git+file://$root ;;
    esac
    "$bin/pip" uninstall --quiet --yes spkengine 2>/dev/null
    "$bin/pip" install --quiet --no-compile "$package" "$root"/plugins/*/
    samples=$("$bin/python" -c 'from spkengine.demo import SAMPLES; print(SAMPLES)')
    export SPKENGINE_STORE=$scratch/$source.db
    "$bin/spkengine" enroll --folders "$samples/enroll"
    "$bin/spkengine" verify john "$samples/probes/john.opus"
    status=0
    "$bin/spkengine" verify john "$samples/probes/cori.opus" || status=$?
    test $status = 1
    "$bin/spkengine" demo --text | grep UNKNOWN
    "$bin/spkengine" label "$samples/conversation.opus" --out page.html # It needs the files in page_parts/.
    for backend in jfa crbm; do
        "$bin/spkengine" rebuild --backend $backend
        "$bin/spkengine" identify --closed-set "$samples/probes/john.opus" | grep "IDENTIFIED john"
    done
    "$bin/spkengine" plugins | grep "backend *neural" >/dev/null
    echo "spkengine works when installed from the $source"
    if [ "$source" = wheel ]; then "$root/scripts/check_lowest.sh" "$package"; fi
done
