"""What the rules for Triton share: its files, what ROCm reaches in them, and their constants."""
