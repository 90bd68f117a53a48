#!/usr/bin/env bash
# Train the models that ship with the classic backends.
#
#     scripts/train_classic_models.sh SPEECH [vq] [gmm] [llr] [jfa] [crbm]
#
# SPEECH holds background/<source>-<speaker>/, noise/ and impulses/. With no names, all five are trained.
set -euo pipefail

speech=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
builtin=python/spkengine/builtin/models

# These models are small, and do as well with about 130 speakers from each source as with all.
part=$(mktemp -d)
trap 'rm -r "$part"' EXIT
for source in $(ls "$speech/background" | cut -d- -f1 | uniq); do
    speakers=("$speech/background/$source"-*)
    count=$((${#speakers[@]} < 130 ? ${#speakers[@]} : 130))
    for ((n = 0; n < count; n++)); do
        cp -r "${speakers[n * ${#speakers[@]} / count]}" "$part"
    done
done

train() {
    spkengine train "$part" --noise "$speech/noise" --impulses "$speech/impulses" --out "$@"
    chmod 644 "$1"
}

train_for_every_vad() {
    train "$@"
    python scripts/add_calibrations.py "$1" "$part"
}

for model in ${@:-vq gmm llr jfa crbm}; do
    case $model in
    vq) train_for_every_vad $builtin/vq.safetensors --backend vq --copies 1 --cohort-size 130 ;;
    gmm) train_for_every_vad $builtin/gmm.safetensors --backend gmm --copies 1 --cohort-size 60 ;;
    llr) train $builtin/gmm-ubm-llr.safetensors --backend gmm-ubm --option scoring=llr --copies 1 --cohort-size 100 ;;
    jfa) train plugins/spkengine-jfa/src/spkengine_jfa/jfa.safetensors --backend jfa --copies 3 --cohort-size 180 ;;
    crbm) train plugins/spkengine-crbm/src/spkengine_crbm/crbm.safetensors --backend crbm --copies 0 --cohort-size 50 ;;
    *) echo "no model is named $model" >&2 && exit 2 ;;
    esac
done
