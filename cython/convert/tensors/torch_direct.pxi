# Reads torch's tensors through its own C functions. cpp/torch_api.h has the mechanism.
