// A node of the immutable, shared graph of datatypes.
#pragma once

#include <memory>
#include <vector>

#include "base/array.hpp"
#include "base/object.hpp"
#include "datatype/description.hpp"
#include "datatype/layout.hpp"
#include "datatype/plan.hpp"

namespace weft {

class Datatype;
class MemberIndex;
using TypeRef = Ref<const Datatype>;

// Host memory is all that the CPU can access, which includes pinned and managed memory.
enum class MemoryKind : std::uint8_t { host, device };

// Whether a type is committed, its name and its attributes belong to its handle, not to this.
class Datatype final : public Object {
 public:
  // Graph traversals recurse, so the nesting depth is limited.
  static constexpr int max_depth = 1000;

  // Validates `description` and copies its arrays.
  static TypeRef create(const Description& description);

  // The storage of a description's arrays: all its numbers, and the member types of a struct.
  struct Arrays {
    Array<Count> numbers;
    Array<const Datatype*> members;
  };

  // Like the above, but takes ownership of the arrays. A caller that has to widen or decode
  // them avoids a second copy.
  static TypeRef create(const Description& description, Arrays&& arrays);

  // A run of `size` bytes that replaces a predefined type, and therefore has depth 0 too.
  static TypeRef create_element(Count size);

  // These live as long as the process.
  static const Datatype& get_predefined(PredefinedType basic_type) {
    const Datatype* type = predefined_[static_cast<int>(basic_type)];
    return type != nullptr ? *type : create_predefined(basic_type);
  }

  ~Datatype() override;

  const Description& get_description() const { return description_; }
  const Layout& get_layout() const { return layout_; }
  Count size() const { return layout_.size; }
  Count get_extent() const { return layout_.get_extent(); }
  int get_depth() const { return depth_; }

  // Empty only for a predefined type that is not a pair.
  Blocks get_blocks() const;
  bool is_leaf() const { return description_.combiner == Combiner::named && !lowered_; }
  bool is_marker() const { return size() == 0 && is_leaf(); }  // MPI_LB or MPI_UB

  // The plan for one element. It is built on first use, normally by MPI_Type_commit.
  const PlanRef& get_plan() const {
    if (!planned_) [[unlikely]]
      make_plan();
    return plan_;
  }

  // The plan for any number of elements: an unbounded loop over get_plan(). Once that exists,
  // this needs no lock.
  const PlanRef& get_repeated_plan() const {
    repeated_plan_flag_.run([this] { make_repeated_plan(); });
    return repeated_plan_;
  }

  // Whether consecutive elements form one run that starts at the true lower bound. Valid after get_plan().
  bool is_dense() const { return dense_; }

  // A type's device variant has the same type map, for data in device memory. It is never dense, and its
  // plans come from `convert_plan`, so no host kernel or copy can reach that data. The type must have data.
  const Datatype& get_device_variant(PlanRef (*convert_plan)(const PlanRef&)) const;
  MemoryKind get_memory_kind() const { return memory_kind_; }

  // For a struct. It is built on first use.
  const MemberIndex& get_member_index() const;

 private:
  Datatype(const Description& description, int depth, Arrays&& arrays);
  static const Datatype& create_predefined(PredefinedType basic_type);
  const Datatype& get_lowered_array() const;
  void set_layout(const Description& description);
  void set_lowered_layout();
  void plan_children() const;
  PlanRef compute_plan() const;
  void make_plan() const;
  void make_repeated_plan() const;

  static inline const Datatype* predefined_[predefined_type_count];

  union {            // so that the layout is not cleared before it is computed
    Layout layout_;  // NOLINT(readability-identifier-naming): it is private
  };
  mutable bool dense_ = false, planned_ = false;
  mutable OnceFlag repeated_plan_flag_, member_index_flag_, lowered_array_flag_;
  MemoryKind memory_kind_ = MemoryKind::host;
  int depth_;
  mutable PlanRef plan_, repeated_plan_;
  Description description_;
  TypeRef lowered_;  // the same type map in simpler combiners: see lower_type
  Arrays arrays_;
  mutable TypeRef device_variant_;
  mutable std::unique_ptr<const MemberIndex> member_index_;
  mutable TypeRef lowered_array_;  // replaces lowered_ in a plain array, where only get_blocks() needs it
};

}  // namespace weft
