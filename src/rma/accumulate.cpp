#include "rma/accumulate.hpp"

#include <algorithm>

#include "device/copy.hpp"
#include "device/device_reduction.hpp"

namespace weft::rma {
namespace {

constexpr Count bounce_buffer_size = Tuning::accumulate_bounce_buffer_size;

// Returns at most `limit` of the `remaining` bytes, in whole elements.
Count get_chunk_size(Count limit, Count remaining, const AccumulateOp& op) {
  return remaining <= limit ? remaining : limit - limit % op.kernel.element_size;
}

template <class Word>
Word load_word(const Byte* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

bool is_aligned_word(const Byte* target, Count size) {
  return (size == 4 || size == 8) && (reinterpret_cast<std::uintptr_t>(target) & (size - 1)) == 0;
}

// Runs atomic_update(std::atomic_ref), which returns the previous value, if the element is a word and the
// lock allows it. Otherwise runs locked_update(). `result` is written last, since it may be an operand.
template <class AtomicUpdate, class LockedUpdate>
[[gnu::always_inline]] inline void update_element(const AccumulateLock& lock, Byte* target, Count size,
                                                  Byte* result, const AtomicUpdate& atomic_update,
                                                  const LockedUpdate& locked_update) {
  const auto update_word = [&](auto* word) {
    const auto previous = atomic_update(std::atomic_ref(*word));
    if (result != nullptr) std::memcpy(result, &previous, sizeof previous);
  };
  const bool is_word = is_aligned_word(target, size);
  const auto update_any_word = [&] {
    size == 8 ? update_word(reinterpret_cast<std::uint64_t*>(target))
              : update_word(reinterpret_cast<std::uint32_t*>(target));
  };
  if (is_word && lock.try_run_atomically(update_any_word)) return;

  Byte previous[short_copy_limit];
  const AccumulateLock::Guard guard(lock, is_word);
  copy_short(previous, target, size);
  locked_update();
  if (result != nullptr) copy_short(result, previous, size);
}

bool is_integer_sum(const AccumulateOp& op) {
  if (op.op != Operator::sum) return false;
  const NumberFormat format = get_type_info(op.element_type).number_format;
  return format >= NumberFormat::i8 && format <= NumberFormat::u64;
}

template <class Word>
Word accumulate_word(std::atomic_ref<Word> target, const AccumulateOp& op, const Byte* operand) {
  if (op.op == Operator::no_op) return target.load();
  if (op.op == Operator::replace) return target.exchange(load_word<Word>(operand));
  if (is_integer_sum(op)) return target.fetch_add(load_word<Word>(operand));
  Word previous = target.load(), combined;
  do {
    op.kernel(reinterpret_cast<Byte*>(&combined), reinterpret_cast<Byte*>(&previous), operand,
              sizeof previous);
  } while (!target.compare_exchange_weak(previous, combined));
  return previous;
}

// The target is packed, combined and unpacked, which does not write its gaps.
[[gnu::noinline]] void accumulate_noncontiguous(const AccumulateOp& op, Cursor& target, const Byte* operands,
                                                Byte* result, Count size) {
  alignas(cache_line_size) Byte bounce_buffer[bounce_buffer_size];
  const Count start = target.get_position();
  Byte* previous = result != nullptr ? result : bounce_buffer;
  if (result != nullptr || op.op != Operator::replace) target.pack(previous, size);
  if (op.op == Operator::no_op) return;
  target.seek(start);
  if (op.op == Operator::replace) return target.unpack(operands, size);
  op.kernel(bounce_buffer, previous, operands, size);
  target.unpack(bounce_buffer, size);
}

}  // namespace

void accumulate_element(const AccumulateLock& lock, const AccumulateOp& op, Byte* target, const Byte* operand,
                        Byte* result) {
  const Count size = op.kernel.element_size;
  update_element(
      lock, target, size, result, [&](auto word) { return accumulate_word(word, op, operand); },
      [&] { op.kernel(target, target, operand, size); });
}

void compare_and_swap(const AccumulateLock& lock, Count size, Byte* target, const Byte* operand,
                      const Byte* expected, Byte* result) {
  update_element(
      lock, target, size, result,
      [&]<class Word>(std::atomic_ref<Word> word) {
        Word previous = load_word<Word>(expected);
        word.compare_exchange_strong(previous, load_word<Word>(operand));
        return previous;
      },
      [&] {
        if (std::memcmp(target, expected, size) == 0) copy_short(target, operand, size);
      });
}

void accumulate(const AccumulateLock& lock, const AccumulateOp& op, Cursor& target, const Byte* operands,
                Byte* result, Count size) {
  if (size == op.kernel.element_size && target.is_contiguous()) {
    accumulate_element(lock, op, target.get_address(), operands, result);
    return target.seek(target.get_position() + size);
  }
  for (Count offset = 0, chunk_size = 0; offset < size; offset += chunk_size) {
    chunk_size = get_chunk_size(target.is_contiguous() ? Tuning::max_locked_size : bounce_buffer_size,
                                size - offset, op);
    const Byte* chunk_operands = add_offset(operands, offset);
    Byte* chunk_result = result != nullptr ? result + offset : nullptr;
    const AccumulateLock::Guard guard(lock, false);
    if (target.is_contiguous()) {
      if (result != nullptr) copy_bytes(chunk_result, target.get_address(), chunk_size);
      op.kernel(target.get_address(), target.get_address(), chunk_operands, chunk_size);
      target.seek(target.get_position() + chunk_size);
    } else {
      accumulate_noncontiguous(op, target, chunk_operands, chunk_result, chunk_size);
    }
  }
}

void accumulate(const AccumulateLock& lock, const AccumulateOp& op, const Buffer& target,
                const Buffer& operands, const Buffer* result, Count size) {
  Cursor target_cursor(target), operand_cursor(operands),
      result_cursor(result != nullptr ? *result : Buffer());
  if (operand_cursor.is_contiguous() && result_cursor.is_contiguous())
    return accumulate(lock, op, target_cursor, operand_cursor.get_address(),
                      result != nullptr ? result_cursor.get_address() : nullptr, size);

  alignas(cache_line_size) Byte packed_operands[bounce_buffer_size], packed_result[bounce_buffer_size];
  for (Count chunk_size = 0; size > 0; size -= chunk_size) {
    chunk_size = get_chunk_size(bounce_buffer_size, size, op);
    if (op.op != Operator::no_op) operand_cursor.pack(packed_operands, chunk_size);
    accumulate(lock, op, target_cursor, packed_operands, result != nullptr ? packed_result : nullptr,
               chunk_size);
    if (result != nullptr) result_cursor.unpack(packed_result, chunk_size);
  }
}

void accumulate_on_device(const AccumulateOp& op, const Buffer& target, const Buffer& operands,
                          const Buffer* result) {
  if (result != nullptr) device::copy_any(*result, target);
  if (op.op == Operator::replace) return device::copy_any(target, operands);
  if (op.op != Operator::no_op)
    device::combine({Operation::get_predefined(op.op), target.get_type(), nullptr}, target, target, operands);
}

}  // namespace weft::rma
