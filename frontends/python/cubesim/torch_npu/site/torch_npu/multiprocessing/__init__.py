from . import reductions
