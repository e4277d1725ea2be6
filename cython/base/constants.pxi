# The ABI's numbers, for the package's Python modules.

class TypeIndex:
    """TVMFFITypeIndex."""

    ANY, NONE, INT, BOOL, FLOAT = kTVMFFIAny, kTVMFFINone, kTVMFFIInt, kTVMFFIBool, kTVMFFIFloat
    POINTER, DTYPE, DEVICE = kTVMFFIOpaquePtr, kTVMFFIDataType, kTVMFFIDevice
    OBJECT, FIRST_DYNAMIC = kTVMFFIObject, kTVMFFIDynObjectBegin


class FieldFlag:
    """TVMFFIFieldFlagBitMask."""

    WRITABLE = kTVMFFIFieldFlagBitMaskWritable
    HAS_DEFAULT = kTVMFFIFieldFlagBitMaskHasDefault
    FROM_FACTORY = kTVMFFIFieldFlagBitMaskDefaultFromFactory
    REPR_OFF = kTVMFFIFieldFlagBitMaskReprOff
    COMPARE_OFF = kTVMFFIFieldFlagBitMaskCompareOff
    HASH_OFF = kTVMFFIFieldFlagBitMaskHashOff
    INIT_OFF = kTVMFFIFieldFlagBitMaskInitOff
    KW_ONLY = kTVMFFIFieldFlagBitMaskKwOnly
    STRUCTURAL_IGNORE = kTVMFFIFieldFlagBitMaskSEqHashIgnore
    DEF_RECURSIVE = kTVMFFIFieldFlagBitMaskSEqHashDefRecursive
    DEF_NON_RECURSIVE = kTVMFFIFieldFlagBitMaskSEqHashDefNonRecursive


class StructuralKind:
    """TVMFFISEqHashKind."""

    UNSUPPORTED = <int>kTVMFFISEqHashKindUnsupported
    TREE = <int>kTVMFFISEqHashKindTreeNode
    VAR = <int>kTVMFFISEqHashKindFreeVar
    DAG = <int>kTVMFFISEqHashKindDAGNode
    CONST_TREE = <int>kTVMFFISEqHashKindConstTreeNode
    SINGLETON = <int>kTVMFFISEqHashKindUniqueInstance


class Storage:
    """What the core has found about a field's bytes, as far as Python code needs to know."""

    IN_ANY, CONVERTED = <int>kInAny, <int>kConvertedStorage
