"""Has CMake configure a project, and turns its targets into extensions."""
