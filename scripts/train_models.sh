#!/usr/bin/env bash
# Trains the three bundled classifiers: scripts/train_models.sh CORPUS EXTRA WORK
# EXTRA is what scripts/fetch_audio.sh wrote. WORK needs 45 GB. Run it again to resume.
set -euo pipefail
corpus=$1 extra=$2 work_directory=$3

synthesize() {
    [ -f "$work_directory/$1/labels.csv" ] || callgrade synthesize --out "$work_directory/$1" "${@:2}" --seconds 4 \
        --speech "$corpus/speech" --speech "$extra/speech" \
        --noise "$corpus/noise" --rir "$corpus/rir" --loss "$corpus/loss"
}
train() {
    [ -f "$work_directory/$1/report/index.html" ] ||
        callgrade train "$work_directory/$2" --out "$work_directory/$1" --method plain "${@:3}"
}

synthesize clips --clips 80000
awk 'NR <= 30001 || !/^train/' "$work_directory/clips/labels.csv" > "$work_directory/clips/fewer.csv"
train cnn1d clips/fewer.csv --architecture cnn1d --epochs 8 --learning-rate 0.004
train mlp clips/fewer.csv --architecture mlp --epochs 6 --learning-rate 0.004

# The default model gets every clip, and then as many again.
train start clips/labels.csv --epochs 16 --learning-rate 0.004
synthesize more --clips 70000 --seed 1
train cnn2d more/labels.csv --init "$work_directory/start" --epochs 7 --learning-rate 0.0025 --clean-odds 5

python "$(dirname "$0")/bundle_models.py" "$work_directory"
