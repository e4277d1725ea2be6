"""What a native function's metadata says, and its uses: keywords, help and error messages."""
