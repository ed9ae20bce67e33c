// The device kernel that packs or unpacks any range of any plan.
//
// Each thread moves one word of the packed stream, whose address in memory it finds by descending the plan.
// Consecutive threads have consecutive words, so their accesses coalesce, and none touches a gap.
#pragma once

#include <cstdint>

#include "device/kernel.hpp"

namespace weft::device {

inline constexpr int max_word_size = 16;
// For a transpose, a block moves a few words of each of several items, which are adjacent in memory.
inline constexpr int tile_word_count = 8, tile_item_count = threads_per_block / tile_word_count;

// A PlanNode with indices in place of pointers.
struct FlatNode {
  enum class Kind : std::int64_t {
    loop,    // `child` at every `stride`
    gather,  // `child` at each offset of the list
    parts,   // the list has `count` starts in the packed stream, then as many offsets and children
  };
  static constexpr std::int64_t no_child = -1;  // the item is a run

  Kind kind;
  std::int64_t count, item_size, stride;
  std::int64_t child;
  std::int64_t list_index;
};

struct PackArguments {
  static constexpr int max_inline_nodes = 4;

  char* memory;  // the plan's origin
  char* packed;  // holds the byte `begin`
  std::int64_t begin, end;
  std::int64_t tiles_per_item;  // 0 unless the threads are arranged in tiles
  int word_size;                // divides every address, offset and size
  bool is_pack;

  // The first nodes are passed by value, which saves dependent loads. A few nested loops need nothing else.
  FlatNode inline_nodes[max_inline_nodes];
  const FlatNode* nodes;
  const std::int64_t* lists;
};

// The index of the last of the ascending `starts` that is at most `position`.
WEFT_DEVICE_FUNCTION std::int64_t find_part(const std::int64_t* starts, std::int64_t count,
                                            std::int64_t position) {
  std::int64_t index = 0;
  for (std::int64_t half = count / 2; half > 0; count -= half, half = count / 2) {
    if (starts[index + half] <= position) index += half;
  }
  return index;
}

// The offset in memory of byte `position` of the packed stream.
WEFT_DEVICE_FUNCTION std::int64_t find_offset(const PackArguments& arguments, std::int64_t position) {
  std::int64_t offset = 0;
  for (std::int64_t index = 0; index != FlatNode::no_child;) {
    const FlatNode node =
        index < PackArguments::max_inline_nodes ? arguments.inline_nodes[index] : arguments.nodes[index];
    if (node.kind == FlatNode::Kind::parts) {
      const std::int64_t* list = arguments.lists + node.list_index;
      const std::int64_t part = find_part(list, node.count, position);
      position -= list[part];
      offset += list[node.count + part];
      index = list[2 * node.count + part];
    } else {
      const std::int64_t item = position / node.item_size;
      position -= item * node.item_size;
      offset +=
          node.kind == FlatNode::Kind::loop ? item * node.stride : arguments.lists[node.list_index + item];
      index = node.child;
    }
  }
  return offset + position;
}

// The position in the packed stream of a thread's word. It may lie outside the range.
WEFT_DEVICE_FUNCTION std::int64_t get_position(const PackArguments& arguments, std::int64_t block,
                                               int thread) {
  if (arguments.tiles_per_item == 0)
    return arguments.begin + (block * threads_per_block + thread) * arguments.word_size;
  const std::int64_t item_size = arguments.inline_nodes[0].item_size;
  const std::int64_t item = arguments.begin / item_size + block / arguments.tiles_per_item * tile_item_count +
                            thread / tile_word_count;
  const std::int64_t position_in_item =
      (block % arguments.tiles_per_item * tile_word_count + thread % tile_word_count) * arguments.word_size;
  return position_in_item < item_size ? item * item_size + position_in_item : arguments.end;
}

struct alignas(max_word_size) WideWord {
  std::uint64_t halves[2];
};

template <class Word>
WEFT_DEVICE_FUNCTION void copy_word(char* target, const char* source) {
  *reinterpret_cast<Word*>(target) = *reinterpret_cast<const Word*>(source);
}

WEFT_DEVICE_FUNCTION void run_thread(const PackArguments& arguments, std::int64_t block, int thread) {
  const std::int64_t position = get_position(arguments, block, thread);
  if (position < arguments.begin || position >= arguments.end) return;
  char* memory = arguments.memory + find_offset(arguments, position);
  char* packed = arguments.packed + (position - arguments.begin);
  char* target = arguments.is_pack ? packed : memory;
  const char* source = arguments.is_pack ? memory : packed;
  switch (arguments.word_size) {
    case 1: return copy_word<std::uint8_t>(target, source);
    case 2: return copy_word<std::uint16_t>(target, source);
    case 4: return copy_word<std::uint32_t>(target, source);
    case 8: return copy_word<std::uint64_t>(target, source);
    default: return copy_word<WideWord>(target, source);
  }
}

}  // namespace weft::device
