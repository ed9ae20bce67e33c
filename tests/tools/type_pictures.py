#!/usr/bin/env python3
"""`weft type`, on the golden files."""

import re
import unittest
from pathlib import Path
from xml.etree import ElementTree

from harness import PREFIX, ToolTest

ROOT = Path(__file__).resolve().parents[2]
GOLDEN = ROOT / "tests/golden/types-v1"


def picture(output):
    return {int(offset): cells for offset, cells in re.findall(r"^ +(-?\d+)  (\S+)$", output, re.MULTILINE)}


class TypePictures(ToolTest):
    def weft_type(self, *arguments, **expected):
        return self.run_tool(PREFIX / "bin/weft", "type", *arguments, **expected)

    def test_a_subarray_looks_like_a_block_of_its_matrix(self):
        output = self.weft_type(GOLDEN / "subarray.type")
        self.assertIn("subarray ndims=2 sizes=[12 16] subsizes=[5 6] starts=[3 4] order=C", output)
        self.assertIn("True bounds: 208 to 488, extent 280", output)
        self.assertIn("at 208: loop count=5 stride=64", output)
        held = "." * 16 + "A" * 24 + "." * 24
        self.assertEqual(picture(output), {64 * row: held if 3 <= row < 8 else "." * 64 for row in range(12)})

    def test_each_predefined_type_has_its_letter(self):
        output = self.weft_type(GOLDEN / "particles.type")
        self.assertEqual(set(picture(output).values()), {"AAAA...." + "B" * 24 + "....CCCCC......."})
        self.assertRegex(output, "A a  MPI_INT\n  B b  MPI_DOUBLE\n  C c  MPI_CHAR\n")

    def test_the_manual_shows_real_output(self):
        manual = (ROOT / "doc/serialized-datatypes.md").read_text()
        without_kernels = re.compile(r" \(pack: .*")
        output = self.weft_type(GOLDEN / "vector.type")
        self.assertIn(without_kernels.sub("", output), without_kernels.sub("", manual))

    def test_vast_types_are_shown_briefly(self):
        for name, size in (("doubled", 6 << 40), ("large", 24 << 33)):
            output = self.weft_type(GOLDEN / f"{name}.type")
            self.assertIn(f"Size: {size} bytes", output)
            self.assertIn("Drawn from a sample", output)
            self.assertLess(output.count("\n"), 300)

    def test_the_svg_has_a_square_for_each_byte_of_data(self):
        drawing = ElementTree.fromstring(self.weft_type("--svg", GOLDEN / "subarray.type"))
        colors = [element.get("fill") for element in drawing if element.tag.endswith("rect")]
        self.assertEqual(colors.count("#0072b2"), 5 * 6 * 4 + 1)  # and one in the legend

    def test_bad_files_and_arguments_are_explained(self):
        cut = self.scratch / "cut"
        cut.write_bytes((GOLDEN / "lists.type").read_bytes()[:-1])
        self.weft_type(cut, status=1, error_pattern="cut: the serialized type is truncated")
        self.weft_type(GOLDEN / "newer.type", status=1, error_pattern="newer than this library")
        self.weft_type(GOLDEN / "predefined.txt", status=1, error_pattern="not a serialized type")
        self.weft_type("missing", status=1, error_pattern="cannot read missing")
        self.weft_type("--png", cut, status=1, error_pattern="unknown option '--png'")
        self.weft_type(status=1, error_pattern="give one file")


unittest.main()
