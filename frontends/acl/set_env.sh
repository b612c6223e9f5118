# Source this in bash, as you would CANN's, to build and run against the root that it lies in.
cubesim_root="$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")"
export ASCEND_HOME_PATH="$cubesim_root"
export ASCEND_TOOLKIT_HOME="$cubesim_root"
export ASCEND_CUSTOM_PATH="$cubesim_root"
export ASCEND_INSTALL_PATH="$cubesim_root"
export ASCEND_AICPU_PATH="$cubesim_root"
export ASCEND_OPP_PATH="$cubesim_root/opp"
export DDK_PATH="$cubesim_root"
export NPU_HOST_LIB="$cubesim_root/lib64"
export LD_LIBRARY_PATH="$cubesim_root/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PATH="$cubesim_root/bin:$PATH"
unset cubesim_root
