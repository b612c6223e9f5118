cubesim_room(kernels PUBLIC cubesim_model)
