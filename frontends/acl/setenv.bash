# CANN's older name for set_env.sh.
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../set_env.sh"
