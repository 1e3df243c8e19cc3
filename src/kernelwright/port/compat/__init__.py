"""rocm_compat.h, the header that port.fix adds to a project."""
