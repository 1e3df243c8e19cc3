"""Programs that run in other processes, often under another Python. Each stands alone."""
