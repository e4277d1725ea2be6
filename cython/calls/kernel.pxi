# The call of a declared kernel, which allocates the outputs that its caller leaves out.
