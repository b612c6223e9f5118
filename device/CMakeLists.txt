cubesim_room(device PUBLIC cubesim_sim cubesim_kernels Boost::headers)
