"""The stub generator. Its interface is the command `tvm-ffi-stubgen`, in `cli`."""
