"""What the tests share: compiling native test code, and running Python in a fresh process."""
