#!/bin/sh
# Builds and runs the probe. Source CANN's set_env.sh first; `sh run.sh values` leaves out the timed shapes.
set -eu
cd "$(dirname "$0")"
root="${ASCEND_HOME_PATH:-/usr/local/Ascend/ascend-toolkit/latest}"

[ -f "$root/include/acl/acl.h" ] || { echo "There is no CANN in $root: set ASCEND_HOME_PATH." >&2; exit 2; }
g++ -std=c++11 -O2 probe.cpp -o probe -I"$root/include" -L"$root/lib64" -Wl,-rpath,"$root/lib64" \
    -lascendcl -lnnopbase -lopapi

./probe values
if [ "${1:-all}" = values ]; then
    :
elif command -v msprof > /dev/null; then
    msprof --output=results --task-time=l1 --ai-core=on --aic-metrics=PipeUtilization ./probe timing
else
    echo "msprof is not on the PATH, so nothing was timed."
fi
echo "Done. Take this folder to cubesim and run: cubesim probe check FOLDER"
