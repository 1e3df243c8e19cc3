BACKENDS = ("rocm", "cuda", "cpu")
