#!/usr/bin/env bash
# Train every reactor baseline and write the reports behind docs/reactor-results.md into a folder.
# Models that are already there are kept, so the script resumes.
set -euo pipefail
mkdir -p "${1:?give a folder}"
cd "$1"

train() {
    local name=$1
    shift
    [ -d "$name" ] || nuscint reactor train "$@" -o "$name"
}

for seed in 1 2 3 4; do train "seed-$seed" --seed "$seed"; done
for method in likelihood bdt; do
    train "$method" --method "$method"
    train "$method-unconstrained" --method "$method" --unconstrained
done
for level in 0.2 0.5 1 2 5; do train "cuts-${level}x" --method cuts --times-cuts "$level"; done
train ceiling --method ceiling --unconstrained --effort 4
[ -d flat ] || nuscint reactor threshold default --flat -o flat

[ -d baselines ] || nuscint reactor evaluate default fcnn likelihood{,-unconstrained} bdt{,-unconstrained} ceiling \
    cuts-{0.2,0.5,1,2,5}x distilled flat seed-{1,2,3,4} -o baselines
[ -d paper ] || nuscint reactor evaluate default fcnn --paper -o paper
[ -d systematics ] || nuscint reactor evaluate default --systematics -o systematics
[ -d explained ] || nuscint reactor explain paper/balanced_pairs.parquet -o explained
