"""What every feature uses: processes, text, files, caches, locks, checks and errors."""
