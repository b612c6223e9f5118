"""`python -m cubesim` is the `cubesim` command."""

import sysconfig

from cubesim_command import hand_over

hand_over(sysconfig.get_path("scripts"))
