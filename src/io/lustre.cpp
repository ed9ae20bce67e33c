// The constants and structures are those of the user API, lustre_user.h. Declaring them here lets one build
// of Weft run on hosts with and without Lustre.
#include "io/lustre.hpp"

#include <linux/limits.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "io/system_call.hpp"

namespace weft::io::lustre {
namespace {

constexpr unsigned long set_stripe_request = _IOW('f', 154, long);  // LL_IOC_LOV_SETSTRIPE
constexpr std::uint32_t plain_magic = 0x0bd10bd0, pooled_magic = 0x0bd30bd0, composite_magic = 0x0bd60bd0;
constexpr std::uint32_t raid0_pattern = 1;
constexpr std::uint32_t extension_flag = 0x40;  // of a component that only reserves a range
constexpr size_t pool_name_size = 16;

// lov_user_md_v1. A pool name follows it if it has pooled_magic, and then a StripeObject for each stripe.
struct PlainLayout {
  std::uint32_t magic, pattern;
  std::uint64_t object_id[2];
  std::uint32_t stripe_size;
  std::uint16_t stripe_count;
  std::uint16_t first_target;  // only in a request
};

// lov_user_ost_data_v1
struct StripeObject {
  std::uint64_t object_id[2];
  std::uint32_t generation, target;
};

// lov_comp_md_v1, which its components follow.
struct CompositeLayout {
  std::uint32_t magic, size, generation;
  std::uint16_t flags, component_count;
  std::uint64_t unused[2];
};

// lov_comp_md_entry_v1. It locates a PlainLayout in the attribute.
struct Component {
  std::uint32_t id, flags;
  std::uint64_t begin, end;
  std::uint32_t layout_offset, layout_size;
  std::uint64_t unused[2];
};

static_assert(sizeof(PlainLayout) == 32 && sizeof(StripeObject) == 24 && sizeof(CompositeLayout) == 32 &&
              sizeof(Component) == 48);

template <class Record>
std::optional<Record> read_record(std::span<const Byte> attribute, size_t offset) {
  if (offset + sizeof(Record) > attribute.size()) return std::nullopt;
  Record record{};
  std::memcpy(&record, attribute.data() + offset, sizeof record);
  return record;
}

Striping parse_plain_layout(std::span<const Byte> attribute) {
  const std::optional<PlainLayout> layout = read_record<PlainLayout>(attribute, 0);
  if (!layout || (layout->magic != plain_magic && layout->magic != pooled_magic) ||
      layout->stripe_size % Striping::size_alignment != 0)
    return {};
  Striping striping{layout->stripe_size,
                    layout->stripe_count == UINT16_MAX ? Striping::all_targets : layout->stripe_count};
  // A component has no objects until it is first written.
  const std::optional<StripeObject> object = read_record<StripeObject>(
      attribute, sizeof(PlainLayout) + (layout->magic == pooled_magic ? pool_name_size : 0));
  if (object && (object->object_id[0] | object->object_id[1]) != 0 && object->target <= Striping::max_target)
    striping.first_target = static_cast<std::int32_t>(object->target);
  return striping;
}

Striping parse_layout(std::span<const Byte> attribute) {
  const std::optional<CompositeLayout> layout = read_record<CompositeLayout>(attribute, 0);
  if (!layout || layout->magic != composite_magic) return parse_plain_layout(attribute);
  std::optional<Component> last;
  for (size_t index = 0; index < layout->component_count; ++index) {
    const std::optional<Component> component =
        read_record<Component>(attribute, sizeof(CompositeLayout) + index * sizeof(Component));
    if (!component) return {};
    if ((component->flags & extension_flag) == 0 && (!last || component->begin > last->begin))
      last = component;
  }
  if (!last || size_t{last->layout_offset} + last->layout_size > attribute.size()) return {};
  return parse_plain_layout(attribute.subspan(last->layout_offset, last->layout_size));
}

bool try_set_striping(ProgressContext& progress, int descriptor, const Striping& striping) {
  PlainLayout layout{.magic = plain_magic,
                     .pattern = raid0_pattern,
                     .object_id = {},
                     .stripe_size = static_cast<std::uint32_t>(striping.size),
                     .stripe_count = static_cast<std::uint16_t>(striping.count),
                     .first_target = static_cast<std::uint16_t>(striping.first_target)};
  // The client may store the resulting layout, with its objects, at the same address.
  std::vector<Byte> argument(XATTR_SIZE_MAX);
  std::memcpy(argument.data(), &layout, sizeof layout);
  return retry_unlocked(progress, [&] { return ioctl(descriptor, set_stripe_request, argument.data()); }) >=
         0;
}

}  // namespace

void set_striping(ProgressContext& progress, int descriptor, const Striping& striping) {
  if (!try_set_striping(progress, descriptor, striping) && errno != EEXIST && errno != EALREADY)
    try_set_striping(progress, descriptor, {});
}

Striping get_striping(ProgressContext& progress, int descriptor) {
  std::vector<Byte> attribute(XATTR_SIZE_MAX);
  const ssize_t size = retry_unlocked(
      progress, [&] { return fgetxattr(descriptor, "lustre.lov", attribute.data(), attribute.size()); });
  return size < 0 ? Striping() : parse_layout(std::span(attribute).first(size));
}

}  // namespace weft::io::lustre
