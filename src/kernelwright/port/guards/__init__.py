"""What an `#if` gives CUDA's build and withholds from ROCm's, and whether ROCm could have it."""
