"""The two ranks of python_module.py."""

import array
import pickle
import unittest

import weft_mpi4py
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
# The example in doc/serialized-datatypes.md.
VECTOR_BYTES = bytes.fromhex("8957665401001c0000004e76 000a04 0306040800 10dac33c4af86093")
VECTOR_FINGERPRINT = bytes.fromhex("0bef5095a6472c4e6f8e7568080776f0")


def pack_indices(datatype):
    packed = array.array("i", bytes(datatype.size))
    WORLD.Sendrecv([array.array("i", range(100)), 1, datatype], WORLD.rank, 0, packed, WORLD.rank, 0)
    return packed.tolist()


class Datatypes(unittest.TestCase):
    def test_a_documented_type_is_read_and_written(self):
        vector = weft_mpi4py.deserialize(bytearray(VECTOR_BYTES))
        self.addCleanup(vector.Free)
        self.assertEqual(pack_indices(vector), [0, 1, 4, 5, 8, 9])
        self.assertEqual(weft_mpi4py.serialize(vector), VECTOR_BYTES)
        self.assertEqual(weft_mpi4py.get_fingerprint(vector), VECTOR_FINGERPRINT)

    def test_a_derived_type_crosses_inside_a_python_object(self):
        box = MPI.INT.Create_subarray([4, 5], [2, 2], [1, 3])
        record = MPI.Datatype.Create_struct([1, 1], [0, 80], [box, MPI.INT])
        self.assertIn(weft_mpi4py.serialize(record), pickle.dumps(record))
        received = WORLD.sendrecv({"layout": record}, 1 - WORLD.rank)["layout"]
        self.assertEqual(pack_indices(received), [8, 9, 13, 14, 20])
        self.assertEqual(received.Get_extent(), record.Get_extent())
        for datatype in (box, record, received):
            datatype.Free()

    def test_a_shared_subtype_is_stored_once(self):
        datatypes = [MPI.BYTE.Dup()]
        for _ in range(40):
            datatypes.append(MPI.Datatype.Create_struct([1, 0], [0, 0], [datatypes[-1]] * 2))
        self.assertLess(len(pickle.dumps(datatypes[-1])), 1000)
        for datatype in datatypes:
            datatype.Free()

    def test_predefined_types_keep_their_identity(self):
        self.assertIs(pickle.loads(pickle.dumps(MPI.DOUBLE)), MPI.DOUBLE)
        for datatype in (MPI.DOUBLE_INT, MPI.DATATYPE_NULL, MPI.Datatype.Create_f90_integer(4)):
            self.assertEqual(pickle.loads(pickle.dumps(datatype)), datatype)

    def test_invalid_input_raises(self):
        with self.assertRaisesRegex(MPI.Exception, "truncated") as caught:
            weft_mpi4py.deserialize(VECTOR_BYTES[:-1])
        self.assertEqual(caught.exception.Get_error_class(), MPI.ERR_TYPE)
        self.assertRaises(MPI.Exception, weft_mpi4py.serialize, MPI.DATATYPE_NULL)
        self.assertRaises(TypeError, weft_mpi4py.serialize, WORLD)
        self.assertRaises(TypeError, weft_mpi4py.deserialize, 28)


weft_mpi4py.register()
unittest.main()
