// The nodes of a plan. Only the planner, the kernels and the cursor look inside them.
#pragma once

#include <cstdint>

#include "base/array.hpp"
#include "datatype/plan.hpp"

namespace weft {

// Lists store 32-bit offsets. A list that spans or holds more bytes than that becomes a sequence.
using Offset32 = std::int32_t;

// A gap shorter than this lies in pages that hold data, on any system, so packing may read it.
inline constexpr Count min_page_size = 4096;

// Moves the items [first, first + count) of `node`. `memory` is the node's origin, not the first item's.
using KernelFunction = void (*)(const PlanNode& node, Byte* memory, Byte* packed, Count first, Count count);

struct Kernel {
  const char* name = nullptr;
  KernelFunction move = nullptr;
  KernelFunction remainder = nullptr;  // for a vector kernel, moves the items that do not fill its registers
};

// A part of a sequence.
struct Part {
  PlanRef plan;
  Count start;  // in the packed stream
};

// The source or target of a record kernel.
struct RecordSide {
  Byte* first;
  Count stride;
};

// A few moves that a record kernel makes for one item after another.
struct RecordPass {
  using Loop = void (*)(RecordSide source, RecordSide target, Count count, const RecordPass& pass,
                        const Offset32* offsets);
  static constexpr int max_moves = 5;  // more would not fit the registers

  Loop loop;
  Count in_memory, in_packed;            // the first move, from the start of an item
  Count from[max_moves], to[max_moves];  // each move, from the first
};

struct PlanNode : Object {
  enum class Kind {
    loop,      // `item` at every `stride`
    gather,    // `item` at each of `offsets`
    runs,      // runs of different sizes at `offsets`
    sequence,  // any `parts`
  };

  PlanNode(Kind node_kind, Count items, Count bytes) : kind(node_kind), count(items), size(bytes) {}

  bool has_equal_items() const { return kind == Kind::loop || kind == Kind::gather; }
  Count get_run_size(Count run) const { return starts[run + 1] - starts[run]; }

  Kernel& get_kernel(Direction direction) { return kernels[static_cast<int>(direction)]; }
  const Kernel& get_kernel(Direction direction) const { return kernels[static_cast<int>(direction)]; }

  Kind kind;
  Count count;                     // of items, runs or parts; the arrays may be longer
  Count size;                      // of the packed stream
  Count runs = 0;                  // at every depth, counted as the plan moves them
  Count preferred_chunk_size = 1;  // see Cursor::get_preferred_chunk_size
  Kernel kernels[2];

  Count stride = 0;
  PlanRef item{};
  Array<Offset32> offsets;
  Array<Offset32> starts;       // of runs in the packed stream, and then the end
  Offset32 max_run_size = 0;    // of the runs
  Offset32 size_bits = 0;       // the sizes of all the runs, or'ed together
  bool has_small_gaps = false;  // the list's items or runs ascend, and no page fits between two
  Array<Part> parts;

  // Tables that belong to the selected kernels.
  Array<RecordPass> passes;
  Array<Byte> shuffles;

  Count band_size = 0;  // see Cursor::get_band_size
};

// The planner compares lists of up to this many runs, and flattens them into their parents.
constexpr Count short_list_max_runs = 16;

// Whether two plans are equal apart from their offsets. It may return false for equal sequences and long
// lists.
bool has_same_shape(const PlanRef& a, const PlanRef& b);

inline Count count_runs(const PlanRef& plan) { return plan.is_run() ? 1 : plan.node->runs; }

// Calls visit(offset, size) for each run in packed order, as if `plan` began at `origin`.
template <class Visit>
void for_each_run(const PlanRef& plan, Count origin, const Visit& visit) {
  if (plan.is_run()) return visit(origin, plan.size);
  const PlanNode& node = *plan.node;
  for (Count i = 0; i < node.count; ++i) {
    switch (node.kind) {
      case PlanNode::Kind::loop: for_each_run(node.item, origin + i * node.stride, visit); break;
      case PlanNode::Kind::gather: for_each_run(node.item, origin + node.offsets[i], visit); break;
      case PlanNode::Kind::runs: visit(origin + node.offsets[i], node.get_run_size(i)); break;
      case PlanNode::Kind::sequence:
        for_each_run(node.parts[i].plan, origin + node.parts[i].plan.offset, visit);
    }
  }
}

}  // namespace weft
