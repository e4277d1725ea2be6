"""DLPack's kinds of device. Stored pickles and clients also find the tensor classes here."""

from enum import IntEnum

from .core import Device, Shape, Tensor, device, from_dlpack

__all__ = ["DLDeviceType", "Device", "Shape", "Tensor", "device", "from_dlpack"]


class DLDeviceType(IntEnum):
    """The values of `Device.dlpack_device_type()`."""

    kDLCPU = 1
    kDLCUDA = 2
    kDLCUDAHost = 3
    kDLOpenCL = 4
    kDLVulkan = 7
    kDLMetal = 8
    kDLVPI = 9
    kDLROCM = 10
    kDLROCMHost = 11
    kDLExtDev = 12
    kDLCUDAManaged = 13
    kDLOneAPI = 14
    kDLWebGPU = 15
    kDLHexagon = 16
    kDLMAIA = 17
    kDLTrn = 18
    kDLTPU = 19
    kDLTPUHost = 20
    kDLAscend = 21
