#!/usr/bin/env bash
# Fetches telephone prompts and music from Debian's packages: scripts/fetch_audio.sh OUT
#   OUT/speech   two voices to train on: fast and dry, with rolled r's that resemble choppiness
#   OUT/prompts  voices that are only ever tested on
#   OUT/music    for the voice activity detector
set -euo pipefail
mkdir -p "$1"/{speech,prompts,music}
output_directory=$(realpath "$1")
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT

apt-get download asterisk-core-sounds-{es,it}-g722 asterisk-core-sounds-{en,fr,ru}-wav \
    asterisk-prompt-it-menardi-wav asterisk-moh-opsound-wav {drascula,hyperrogue,singularity}-music
for package in *.deb; do dpkg --extract "$package" .; done
sounds=usr/share/asterisk/sounds

for voice in es_MX_f_Allison it_IT_m_Carlo; do
    mkdir -p "$output_directory/speech/$voice"
    find $sounds/$voice -maxdepth 1 -name '*.g722' -size +18k ! -name '*monkeys*' \
        -exec cp {} "$output_directory/speech/$voice" \;
done
cp -r $sounds/{en_US_f_Allison,fr_CA_f_June,it_IT_f_Menardi,ru_RU_f_IvrvoiceRU} "$output_directory/prompts"
for directory in asterisk/moh scummvm/drascula/audio hyperrogue/music games/singularity/music; do
    cp -rT usr/share/$directory "$output_directory/music/${directory//\//_}"
done
