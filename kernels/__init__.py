"""The toolkit for numba kernels: how they are compiled and cached, and vector instructions for them."""
