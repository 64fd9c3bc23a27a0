#!/usr/bin/env bash
# Make the samples, models and reports behind docs/atmospheric-results.md in a folder.
#
#   scripts/direction_results.sh FOLDER [samples] [built-in] [report] [NETWORK:FLAVOUR[:EPOCHS]]...
#
# Every step resumes. `built-in` replaces the packaged models, as must follow any change to the simulation or
# the features. `deepsphere:muon` trains one of the paper's networks, which later reports then include.
# TRAIN_OPTIONS go to its training: "--bfloat16 --batch-size 64" suits a GPU.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?give a folder}"
cd "$1"
shift

simulate() {
    local output=$1
    shift
    [ -f "$output" ] || nuscint atmospheric simulate "$@" -o "$output"
}

from_file() {
    simulate "$1" --events "$repository/data/$2_events.parquet" --generated-flux power-law "${@:3}"
}

for step in "$@"; do
    case $step in
    samples)
        for part in 0 1 2; do
            from_file "genie-$part.h5" genie_training --seed 1 --first-event $((part * 4000)) -n 4000
        done
        from_file nuwro.h5 nuwro_training --seed 3 -n 6000
        simulate test.h5 --seed 2 -n 5000
        from_file nuwro-test.h5 nuwro_test --seed 4 -n 2000
        printf '%s\n' 'extends = "juno"' '[pmts]' 'distinct_tubes = 500' \
            'dynode.dark_rate_khz = { mean = 30, sigma = 12 }' 'mcp.dark_rate_khz = { mean = 64, sigma = 32 }' >dark.toml
        simulate doubled-dark-rate.h5 --seed 2 -n 600 --detector dark.toml
        if python -c "import geant4_python_application" 2>/dev/null; then
            simulate geant4.h5 --seed 2 -n 1000 --transport geant4
        fi
        ;;
    built-in)
        # No event is held back: the test samples come from other generator events.
        models=$repository/src/nuscint/direction/built_in
        nuscint atmospheric train genie-?.h5 nuwro.h5 --test-share 0 -o "$models/default"
        nuscint atmospheric train genie-?.h5 nuwro.h5 --method classical --test-share 0 -o "$models/classical"
        ;;
    report)
        [ -d genie-only ] || nuscint atmospheric train genie-?.h5 --test-share 0 -o genie-only
        shopt -s nullglob
        others=(nuwro-test.h5 doubled-dark-rate.h5 geant4.h[5])
        nuscint atmospheric evaluate test.h5 default genie-only classical *-{muon,electron}/ \
            "${others[@]/#/--compare=}" -o report
        nuscint atmospheric evaluate test.h5 default --robustness -o robustness
        ;;
    *:*)
        IFS=: read -r method flavour epochs <<<"$step"
        [ -d "$method-$flavour" ] || nuscint atmospheric train genie-?.h5 --method "$method" --flavour "$flavour" \
            --epochs "${epochs:-40}" ${TRAIN_OPTIONS:-} --test-share 0 -o "$method-$flavour"
        ;;
    *)
        echo "unknown step: $step" >&2
        exit 2
        ;;
    esac
done
