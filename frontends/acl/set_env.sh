# Source this in bash, as you would CANN's, to build and run against the root that it lies in.
eval "$("$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/bin/cubesim" env)"
export PATH="$ASCEND_HOME_PATH/bin:$PATH"
