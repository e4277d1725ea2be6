# Registers kernels with torch's dispatcher and with XLA, which then call them without Python.
