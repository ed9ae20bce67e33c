#include "reduce/operation.hpp"

#include <set>

namespace weft {
namespace {

// The predefined types that a type's data consists of, with each pair as one. The search stops at two.
class ElementTypeSet {
 public:
  struct Element {
    PredefinedType value, index;  // `lb` for no index
    auto operator<=>(const Element&) const = default;
  };

  void add(const Datatype& type) {
    if (type.size() == 0 || result.size() > 1 || !seen_.insert(&type).second) return;
    const Description& description = type.get_description();
    if (description.combiner == Combiner::value_index) {
      const auto [value, index] = description.value_index;
      result.insert({value->get_layout().basic_type, index->get_layout().basic_type});
    } else if (description.combiner == Combiner::named) {
      result.insert({type.get_layout().basic_type, PredefinedType::lb});
    } else {
      const Blocks blocks = type.get_blocks();
      for (Count i = 0; i < blocks.count; ++i) {
        if (blocks.get_length(i) == 0) continue;
        add(blocks.get_type(i));
        if (blocks.types == nullptr) break;
      }
    }
  }

  std::set<Element> result;

 private:
  std::set<const Datatype*> seen_;
};

}  // namespace

Operation::Operation(Operator operator_kind)
    : operator_(operator_kind),
      is_commutative_(operator_kind != Operator::replace && operator_kind != Operator::no_op) {}

const Operation& Operation::get_predefined(Operator operator_kind) {
  static const Operation* instances[predefined_operator_count];
  const Operation*& operation = instances[static_cast<int>(operator_kind)];
  if (operation == nullptr) (operation = new Operation(operator_kind))->retain();
  return *operation;
}

void Operation::prepare_for_threads() {
  for (int index = 0; index < predefined_operator_count; ++index) {
    const Operation& operation = get_predefined(static_cast<Operator>(index));
    operation.make_permanent();
    for (int type = 0; type < predefined_type_count; ++type)
      operation.kernels_[type] = find_reduce_kernel(operation.operator_, static_cast<PredefinedType>(type));
  }
}

ReduceKernel Operation::find_kernel(PredefinedType basic_type) const {
  const ReduceKernel result = find_reduce_kernel(operator_, basic_type);
  if (!result)
    fail(ErrorClass::op, "op is {}, which is not defined on {}", get_operator_name(operator_),
         get_type_info(basic_type).name);
  return kernels_[static_cast<int>(basic_type)] = result;
}

// Unnamed value-index pairs are visible only in the type graph.
ReduceKernel Operation::find_kernel(const Datatype& type) const {
  if (type.size() == 0) return find_reduce_kernel(Operator::no_op, PredefinedType::byte);
  if (!type.get_layout().has_mixed_types) return get_kernel(type.get_layout().basic_type);
  ElementTypeSet elements;
  elements.add(type);
  const auto [value, index] = *elements.result.begin();
  const ReduceKernel result =
      elements.result.size() == 1 ? find_reduce_kernel(operator_, value, index) : ReduceKernel{};
  if (!result)
    fail(ErrorClass::op, "op is {}, which is not defined on the predefined types in datatype",
         get_operator_name(operator_));
  return result;
}

}  // namespace weft
