cubesim_library(studies PUBLIC cubesim_device)
cubesim_embed(cubesim_studies probe_kit.inc FILENAME probe/kit/*)
