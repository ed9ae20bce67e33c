#include "rma/network_atomics.hpp"

#include <algorithm>

#include "datatype/runs.hpp"

namespace weft::rma {
namespace {

// Contiguous words of the target.
struct WordRun {
  Count offset, size;
  Count position;  // in the packed data
};

// NICs differ in which other operators they have.
std::optional<AtomicOpcode> find_opcode(Operator op) {
  switch (op) {
    case Operator::no_op: return AtomicOpcode::read;
    case Operator::replace: return AtomicOpcode::swap;
    case Operator::sum: return AtomicOpcode::add;
    case Operator::band: return AtomicOpcode::bitwise_and;
    case Operator::bor: return AtomicOpcode::bitwise_or;
    case Operator::bxor: return AtomicOpcode::bitwise_xor;
    default: return std::nullopt;
  }
}

Byte* advance(Byte* data, Count size) { return data != nullptr ? data + size : nullptr; }

// Combines by compare-and-swap, and repeats that for the words that another origin has changed meanwhile.
void accumulate_by_compare_and_swap(RdmaChannel& channel, const AccumulateOp& op, std::vector<WordRun> runs,
                                    const Array<Byte>& operands, Byte* previous) {
  const Count word_size = op.kernel.element_size;
  const Array<Byte> expected(operands.size()), combined(operands.size());
  for (const auto [offset, size, position] : runs)
    channel.start_atomic(AtomicOpcode::read, word_size, offset, size, nullptr, nullptr, previous + position);
  channel.wait(Completion::local);
  while (!runs.empty() && !channel.has_lost_operations) {
    for (const auto [offset, size, position] : runs) {
      std::copy_n(previous + position, size, &expected[position]);
      op.kernel(&combined[position], &expected[position], &operands[position], size);
      channel.start_atomic(AtomicOpcode::compare_and_swap, word_size, offset, size, &combined[position],
                           &expected[position], previous + position);
    }
    channel.wait(Completion::local);
    for (const auto [offset, size, position] : std::exchange(runs, {})) {
      for (Count index = 0; index < size; index += word_size) {
        if (std::memcmp(previous + position + index, &expected[position + index], word_size) != 0)
          runs.push_back({offset + index, word_size, position + index});
      }
    }
  }
}

}  // namespace

bool is_integer_word(PredefinedType element_type, Count element_size) {
  const PredefinedTypeInfo& element = get_type_info(element_type);
  return (element_size == 4 || element_size == 8) && element.size == element_size &&
         element.family != TypeFamily::pair && element.number_format >= NumberFormat::i8 &&
         element.number_format <= NumberFormat::u64;
}

Ref<Request> accumulate_by_network(RdmaChannel& channel, const AccumulateOp& op, const Buffer& target,
                                   const Buffer& operands, const Buffer* result, Count size,
                                   UnalignedAccumulate accumulate_unaligned) {
  const Count word_size = op.kernel.element_size;
  const std::optional<AtomicOpcode> opcode = find_opcode(op.op);
  const Array<Byte> packed(op.op == Operator::no_op ? 0 : size);
  Cursor(operands).pack(packed.data(), packed.size());
  const bool must_wait = !opcode || (result != nullptr && !result->is_contiguous());
  const Array<Byte> packed_result(must_wait ? size : 0);
  Byte* const previous = must_wait           ? packed_result.data()
                         : result != nullptr ? result->get_first_byte()
                                             : nullptr;

  // All that may throw precedes the first operation that writes to `previous`.
  std::vector<WordRun> runs;
  Count position = 0;
  visit_runs(target, 0, size, [&](Run run) {
    const Count offset = to_integer(target.get_address()) + run.offset;
    offset % word_size == 0 ? runs.push_back({offset, run.size, position})
                            : accumulate_unaligned(offset, run.size, advance(packed.data(), position),
                                                   advance(previous, position));
    position += run.size;
    return true;
  });
  if (opcode) {
    for (const WordRun& run : runs)
      channel.start_atomic(*opcode, word_size, run.offset, run.size, advance(packed.data(), run.position),
                           nullptr, advance(previous, run.position));
  } else {
    accumulate_by_compare_and_swap(channel, op, std::move(runs), packed, previous);
  }
  if (must_wait) channel.wait(Completion::local);
  if (result == nullptr) return nullptr;
  if (must_wait && !channel.has_lost_operations) Cursor(*result).unpack(previous, size);
  return channel.create_request();
}

}  // namespace weft::rma
