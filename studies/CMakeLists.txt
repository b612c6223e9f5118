cubesim_room(studies PUBLIC cubesim_sim cubesim_kernels PRIVATE Boost::headers)
cubesim_embed(cubesim_studies probe_kit.inc FILENAME probe/kit/*)
