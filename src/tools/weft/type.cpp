// `weft type`: shows a serialized datatype.
#include <map>
#include <span>

#include "base/settings.hpp"
#include "datatype/fields.hpp"
#include "datatype/plan_node.hpp"
#include "datatype/runs.hpp"
#include "datatype/serialize.hpp"
#include "tools/weft/layout_picture.hpp"
#include "tools/weft/subcommands.hpp"

namespace weft::subcommands {
namespace {

constexpr Count max_numbers = 8, max_children = 32;

std::string format_count(Count count, const char* noun) {
  return format_text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

template <class FormatItem>
std::string format_list(Count length, FormatItem format_item) {
  StringList items;
  for (Count i = 0; i < std::min(length, max_numbers); ++i) items.push_back(format_item(i));
  if (length > max_numbers) items.emplace_back("...");
  return format_text("[{}]", join_with(items, " "));
}

class Arguments final : FieldVisitor {
 public:
  static std::string of(Description description) {
    Arguments arguments;
    visit_fields(description, arguments);
    return arguments.text_;
  }

 private:
  static std::string format_value(Field field, Count value) {
    static constexpr const char* distributions[] = {"none", "block", "cyclic"};
    switch (field.role) {
      case Field::Role::order: return static_cast<Order>(value) == Order::c ? "C" : "Fortran";
      case Field::Role::distribution: return distributions[value];
      case Field::Role::darg: return value == default_block_size ? "default" : std::to_string(value);
      case Field::Role::fortran_limit: return value == unspecified ? "undefined" : std::to_string(value);
      default: return std::to_string(value);
    }
  }

  void visit_number(Field field, Count& value) override {
    text_ += format_text(" {}={}", field.name, format_value(field, value));
  }
  void visit_list(Field field, const Count*& values, Count length) override {
    text_ += format_text(" {}={}", field.name,
                         format_list(length, [&](Count i) { return format_value(field, values[i]); }));
  }

  std::string text_;
};

// A line of an outline. `shared` identifies the node, if it may be visited again.
template <class Node>
struct Entry {
  std::string label;
  const void* shared = nullptr;
  std::vector<Node> children = {};
};

Entry<const Datatype*> make_entry(const Datatype* type) {
  const Description& description = type->get_description();
  if (description.combiner == Combiner::named) return {get_type_info(description.named).name};
  Entry<const Datatype*> entry = {
      format_text("{}{}{} (size {}, extent {})", get_combiner_name(description.combiner),
                  description.large_count ? "_c" : "", Arguments::of(description), type->size(),
                  type->get_extent()),
      type};
  for_each_child(description, [&](const Datatype& child) { entry.children.push_back(&child); });
  return entry;
}

Entry<const PlanRef*> make_entry(const PlanRef* plan) {
  const std::string prefix = plan->offset != 0 ? format_text("at {}: ", plan->offset) : "";
  if (plan->is_run()) return {format_text("{}copy {}", prefix, format_count(plan->size, "byte"))};
  const PlanNode& node = *plan->node;
  const auto offsets = [&] {
    return format_list(node.count, [&](Count i) { return std::to_string(node.offsets[i]); });
  };
  Entry<const PlanRef*> entry = {prefix, &node};
  switch (node.kind) {
    case PlanNode::Kind::loop:
      entry.label += format_text("loop count={} stride={}", node.count, node.stride);
      break;
    case PlanNode::Kind::gather:
      entry.label += format_text("gather count={} offsets={}", node.count, offsets());
      break;
    case PlanNode::Kind::runs:
      entry.label +=
          format_text("runs count={} offsets={} sizes={}", node.count, offsets(),
                      format_list(node.count, [&](Count i) { return std::to_string(node.get_run_size(i)); }));
      break;
    case PlanNode::Kind::sequence:
      entry.label += format_text("sequence count={}", node.count);
      for (Count i = 0; i < node.count; ++i) entry.children.push_back(&node.parts[i].plan);
      break;
  }
  if (node.has_equal_items()) entry.children.push_back(&node.item);
  entry.label += format_text(" (pack: {}, unpack: {})", node.get_kernel(Direction::pack).name,
                             node.get_kernel(Direction::unpack).name);
  return entry;
}

// Prints the children of a shared node only once, since a small graph can expand to a huge tree.
class Outline {
 public:
  template <class Node>
  static std::string of(Node root) {
    Outline outline;
    outline.add(root, "  ", "  ");
    return outline.lines_;
  }

 private:
  template <class Node>
  void add(Node node, const std::string& lead, const std::string& indent) {
    const Entry<Node> entry = make_entry(node);
    const Count count = std::ssize(entry.children);
    const bool is_repeated = count > 0 && seen_[entry.shared]++ > 0;
    lines_ += format_text("{}{}{}", lead, entry.label, is_repeated ? ", as above\n" : "\n");
    if (is_repeated) return;
    for (Count i = 0; i < std::min(count, max_children); ++i) {
      add(entry.children[i], indent + (i + 1 < count ? "|- " : "`- "),
          indent + (i + 1 < count ? "|  " : "   "));
    }
    if (count > max_children) lines_ += format_text("{}`- and {} more\n", indent, count - max_children);
  }

  std::string lines_;
  std::map<const void*, Count> seen_;
};

StringList format_summary(const Datatype& type) {
  std::string digest;
  for (const std::uint8_t byte : compute_fingerprint(type)) digest += format_text("{:02x}", byte);
  const Layout& layout = type.get_layout();
  return {format_text("Fingerprint: {}", digest),
          format_text("Size: {} in {} and {}", format_count(layout.size, "byte"),
                      format_count(layout.elements, "element"),
                      format_count(RunIndex::create(type)->get_run_count(), "run")),
          format_text("Bounds: {} to {}, extent {}", layout.lb, layout.ub, layout.get_extent()),
          format_text("True bounds: {} to {}, extent {}", layout.true_lb, layout.true_ub,
                      layout.get_true_extent())};
}

TypeRef load_type(const std::string& path) {
  const std::string bytes = read_file(path, max_serialized_size);
  try {
    return deserialize(std::as_bytes(std::span(bytes)));
  } catch (const Error& error) {
    fail(error.get_error_class(), "{}: {}", path, error.what());
  }
}

}  // namespace

int run_type_command(const StringList& arguments) {
  StringList files = arguments;
  const bool svg = std::erase(files, "--svg") > 0;
  for (const std::string& file : files) {
    if (file.starts_with("--")) fail(ErrorClass::arg, "unknown option '{}': the only one is --svg", file);
  }
  if (files.size() != 1) fail(ErrorClass::arg, "give one file that holds a serialized datatype");
  settings::load();
  const TypeRef datatype = load_type(files.front());
  const LayoutPicture picture(*datatype);
  if (svg) {
    print(draw_in_svg(picture, format_summary(*datatype)));
  } else {
    print(format_text("{}\n\nTree\n{}\nPlan\n{}\nLayout\n{}", join_with(format_summary(*datatype), "\n"),
                      Outline::of(datatype.get()), Outline::of(&datatype->get_plan()),
                      draw_in_text(picture)));
  }
  return 0;
}

}  // namespace weft::subcommands
