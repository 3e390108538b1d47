"""What the tests share: running the binary, and writing tables for it to read."""
