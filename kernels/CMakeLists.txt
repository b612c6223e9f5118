cubesim_library(kernels PUBLIC cubesim_model)
