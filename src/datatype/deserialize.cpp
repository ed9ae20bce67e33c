#include "datatype/fields.hpp"
#include "datatype/serialize.hpp"
#include "datatype/serialized_header.hpp"

namespace weft {
namespace {

std::uint64_t unzigzag(std::uint64_t value) { return value >> 1 ^ (0 - (value & 1)); }

// Validates every field: a matching checksum does not show that the writer was correct.
class Decoder final : FieldVisitor {
 public:
  explicit Decoder(SerializedRecords records)
      : next_(records.bytes.data()), end_(next_ + records.bytes.size()), version_(records.version) {}

  TypeRef decode(FunctionRef<void(const Datatype&)> inspect) {
    while (next_ != end_) {
      try {
        types_.push_back(read_record());
      } catch (const Error& error) {
        fail_damaged("record {}: {}", types_.size(), error.what());
      }
      const Datatype& type = *types_.back();
      if (type.get_description().combiner == Combiner::named && type.size() != named_size_) {
        fail(ErrorClass::type, "the serialized type's {} has {} bytes, and this machine's has {}",
             get_type_info(type.get_description().named).name, named_size_, type.size());
      }
      inspect(type);
    }
    return types_.back();
  }

 private:
  TypeRef read_record() {
    const auto tag = static_cast<unsigned>(*next_++);
    Description& d = record_;
    d = {.combiner = static_cast<Combiner>(tag & ~(large_form_flag | bounds_rule_flag)),
         .large_count = (tag & large_form_flag) != 0,
         .darray = {}};
    if (d.combiner > Combiner::value_index ||
        (d.large_count && (d.combiner == Combiner::dup || is_predefined_combiner(d.combiner))))
      fail(ErrorClass::type, "no combiner has the code {}", tag);
    if ((tag & bounds_rule_flag) != 0) {
      if (version_ < FormatVersion::bounds_rules || d.combiner < Combiner::contiguous ||
          d.combiner > Combiner::structure)
        fail(ErrorClass::type, "no combiner has the code {}", tag);
      d.bounds_rule =
          static_cast<BoundsRule>(read_code(static_cast<int>(BoundsRule::incremental) + 1, "bounds rule"));
    }
    if (d.combiner == Combiner::f90_integer) d.fortran = {unspecified, unspecified};
    visit_fields(d, *this);

    Array<const Datatype*> members;
    if (d.combiner == Combiner::named) {
      d.named = static_cast<PredefinedType>(read_code(predefined_type_count, "predefined type"));
      named_size_ = static_cast<Count>(read_unsigned());
    } else if (d.combiner == Combiner::structure) {
      members = Array<const Datatype*>(d.structure.count);
      for (const Datatype*& member : members) member = read_type_reference();
      d.structure.types = members.data();
    } else if (d.combiner == Combiner::value_index) {
      d.value_index = {read_type_reference(), read_type_reference()};
    } else if (!is_predefined_combiner(d.combiner)) {
      d.oldtype = read_type_reference();
    }
    return Datatype::create(d, {std::move(lists_), std::move(members)});
  }

  std::uint64_t read_unsigned() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      if (next_ == end_) fail(ErrorClass::type, "it ends early");
      const auto digit = static_cast<std::uint64_t>(*next_++);
      if (shift == 63 && digit > 1) fail(ErrorClass::type, "a number has more than 64 bits");
      value |= (digit & 0x7f) << shift;
      if (digit < 0x80) return value;
    }
  }

  std::uint64_t read_code(std::uint64_t limit, const char* noun) {
    const std::uint64_t code = read_unsigned();
    if (code >= limit) fail(ErrorClass::type, "there is no {} {}", noun, code);
    return code;
  }

  const Datatype* read_type_reference() { return types_[read_code(types_.size(), "earlier record")].get(); }

  void visit_number(Field field, Count& value) override {
    value = static_cast<Count>(unzigzag(read_unsigned()));
    if ((field.role == Field::Role::order && (value < 0 || value > static_cast<Count>(Order::fortran))) ||
        (field.role == Field::Role::fortran_limit && value < unspecified))
      fail(ErrorClass::type, "{} is {}", field.name, value);
  }

  // Each number takes a byte or more, which bounds the allocation for any `length`.
  void visit_list(Field field, const Count*& values, Count length) override {
    if (length < 0 || length > end_ - next_)
      fail(ErrorClass::type, "{} bytes cannot hold {} {}", end_ - next_, length, field.name);
    if (lists_.empty()) allocate_lists();
    values = next_list_;
    std::uint64_t sum = 0;
    for (Count& value : std::span(std::exchange(next_list_, next_list_ + length), length)) {
      value = static_cast<Count>(sum += unzigzag(read_unsigned()));
    }
  }

  // All of a record's lists have one length, and go into one block, which the new type then owns.
  void allocate_lists() {
    Count total = 0;
    for_each_array(record_, [&](const Count*, Count length) { total += length; });
    lists_ = Array<Count>(total);
    next_list_ = lists_.data();
  }

  const Byte *next_, *end_;
  FormatVersion version_;
  std::vector<TypeRef> types_;
  Description record_{};
  Array<Count> lists_;
  Count* next_list_ = nullptr;
  Count named_size_ = 0;
};

}  // namespace

TypeRef deserialize(std::span<const Byte> bytes, FunctionRef<void(const Datatype&)> inspect) {
  return Decoder(validate_and_strip(bytes)).decode(inspect);
}

TypeRef deserialize(std::span<const Byte> bytes) {
  return deserialize(bytes, [](const Datatype&) {});
}

}  // namespace weft
