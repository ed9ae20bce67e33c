"""Serializes mpi4py's datatypes in Weft's format. After register(), pickle uses that format too."""

import copyreg
import ctypes
from collections.abc import Callable

from mpi4py import MPI

__all__ = ["deserialize", "get_fingerprint", "register", "serialize"]

_FINGERPRINT_SIZE = 16

# A lookup in the extension module searches its dependencies, and so finds the MPI library that it uses.
_library = ctypes.CDLL(MPI.__file__)
if not hasattr(_library, "MPIX_Type_serialize"):
    raise ImportError("mpi4py is not running on Weft; start Python with Weft's mpiexec or with `weft run`")

_predefined_types = [value for value in vars(MPI).values() if isinstance(value, MPI.Datatype)]


def _call(function_name: str, *arguments: object) -> None:
    if error_code := getattr(_library, function_name)(*arguments):
        raise MPI.Exception(error_code)


def _get_handle(datatype: MPI.Datatype) -> "ctypes._SimpleCData[int]":
    """The C handle inside `datatype`, which is an int or a pointer, depending on the ABI."""
    if not isinstance(datatype, MPI.Datatype):
        raise TypeError(f"datatype must be an MPI.Datatype, not {type(datatype).__name__}")
    handle_type = ctypes.c_int32 if MPI._sizeof(datatype) == 4 else ctypes.c_int64
    return handle_type.from_address(MPI._addressof(datatype))


def serialize(datatype: MPI.Datatype) -> bytes:
    """Returns the bytes of MPIX_Type_serialize."""
    handle, size = _get_handle(datatype), ctypes.c_int64()
    _call("MPIX_Type_serialize", handle, None, size, ctypes.byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    _call("MPIX_Type_serialize", handle, buffer, size, ctypes.byref(size))
    return buffer.raw


def deserialize(data: bytes | bytearray | memoryview) -> MPI.Datatype:
    """Returns a predefined datatype, or a new and committed one that the caller must free."""
    serialized, datatype = memoryview(data).tobytes(), MPI.Datatype()
    size = ctypes.c_int64(len(serialized))
    _call("MPIX_Type_deserialize", serialized, size, ctypes.byref(_get_handle(datatype)))
    if datatype in _predefined_types:
        return _predefined_types[_predefined_types.index(datatype)]
    return datatype.Commit()


def get_fingerprint(datatype: MPI.Datatype) -> bytes:
    """Returns the hash of MPIX_Type_fingerprint."""
    digest = ctypes.create_string_buffer(_FINGERPRINT_SIZE)
    _call("MPIX_Type_fingerprint", _get_handle(datatype), digest)
    return digest.raw


def _reduce(datatype: MPI.Datatype) -> tuple[Callable[..., MPI.Datatype], tuple[bytes, ...]]:
    if datatype == MPI.DATATYPE_NULL:
        return MPI.Datatype, ()
    return deserialize, (serialize(datatype),)


def register() -> None:
    """Makes pickle, and so mpi4py's lower-case methods, serialize each MPI.Datatype in Weft's format."""
    copyreg.pickle(MPI.Datatype, _reduce)
