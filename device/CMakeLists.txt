cubesim_library(device PUBLIC cubesim_sim cubesim_kernels Boost::headers)
