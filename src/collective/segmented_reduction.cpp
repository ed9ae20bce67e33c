#include "collective/segmented_reduction.hpp"

#include "datatype/cursor.hpp"

namespace weft {
namespace {

// Typed data is reduced in place, in one segment of scratch memory.
template <class Option>
Schedule run_in_segments(Collective& c, Operands operands, Count segment_size, SelectReduction<Option> select,
                         Option option) {
  const Scratch scratch(operands.is_typed() ? segment_size : 0);
  Cursor input(operands.get_input()), output(operands.get_output());
  for (Count offset = 0; offset < operands.size; offset += segment_size) {
    Operands segment{scratch.data(), nullptr, std::min(segment_size, operands.size - offset),
                     operands.reduction};
    if (operands.typed_in != nullptr) {
      input.pack(scratch.data(), segment.size);
    } else {
      segment.in = operands.in + offset;
    }
    if (operands.has_result())
      segment.out = operands.typed_out != nullptr ? scratch.data() : operands.out + offset;
    co_await select(c, nullptr, segment, option);
    if (operands.typed_out != nullptr) output.unpack(scratch.data(), segment.size);
  }
}

}  // namespace

Schedule segmented_reduce(Collective& c, Operands operands, Count segment_size, SelectReduction<int> select,
                          int root) {
  return run_in_segments(c, operands, segment_size, select, root);
}

Schedule segmented_scan(Collective& c, Operands operands, Count segment_size, SelectReduction<bool> select,
                        bool is_inclusive) {
  return run_in_segments(c, operands, segment_size, select, is_inclusive);
}

Schedule packed_reduce_scatter(Collective& c, Operands operands, SelectReduction<const Partition&> select,
                               Partition partition) {
  const PackedBuffer input(c, operands.get_input()),
      output(c, operands.typed_out != nullptr ? *operands.typed_out : Buffer(), true);
  input.pack();
  const Operands packed{input.data(), operands.typed_out != nullptr ? output.data() : operands.out,
                        operands.size, operands.reduction};
  co_await select(c, nullptr, packed, partition);
  output.unpack();
}

}  // namespace weft
