"""The Python side of each array library, a file each.

For a library without a DLPack exchange table, the file is its *hooks*: `current_stream` gives the
stream to launch on, `from_dlpack` takes a result and `empty`, if there is one, allocates on a GPU.
"""
