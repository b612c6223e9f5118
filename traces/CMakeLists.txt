cubesim_room(traces PUBLIC cubesim_kernels)
