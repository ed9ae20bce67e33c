#include "datatype/external32.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cstring>

#include "datatype/bounce_buffer.hpp"
#include "datatype/cursor.hpp"
#include "datatype/kernels/swap.hpp"
#include "datatype/walk.hpp"

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little);

using Word128 = __uint128_t;
#if LDBL_MANT_DIG == 113
using Binary128 = long double;
constexpr size_t long_double_bytes = 16;
#else
using Binary128 = __float128;
constexpr size_t long_double_bytes = 10;  // the rest is padding
#endif

template <class From, auto function>
void map_values(const Byte* from, Byte* to, Count count) {
  for (Count i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    const auto result = function(value);
    std::memcpy(to + i * sizeof result, &result, sizeof result);
  }
}

// How to convert one predefined type, whose elements are each `value_count` numbers.
struct Conversion {
  using Function = void (*)(const Byte* from, Byte* to, Count count);
  Function pack, unpack;
  Count value_count = 1;
  Count size = 0, external_size = 0;
};

template <class Native, class External>
External narrow_to_external(Native value) {
  if (value != static_cast<External>(value))
    fail(ErrorClass::conversion, "the value {} does not fit the {} bytes that external32 has for its type",
         value, sizeof(External));
  return swap_bytes(static_cast<External>(value));
}
template <class Native, class External>
Native widen_from_external(External value) {
  return swap_bytes(value);
}
template <class Native, class External>
constexpr Conversion resizing_conversion = {map_values<Native, narrow_to_external<Native, External>>,
                                            map_values<External, widen_from_external<Native, External>>};

Word128 to_binary128(long double value) { return swap_bytes(std::bit_cast<Word128>(Binary128{value})); }
Word128 from_binary128(Word128 word) {
  const auto value = static_cast<long double>(std::bit_cast<Binary128>(swap_bytes(word)));
  Word128 bits = 0;
  std::memcpy(&bits, &value, long_double_bytes);
  return bits;
}

// In external32, any nonzero value is true.
template <class Word>
Word normalize_logical(Word word) {
  return word != 0 ? 1 : 0;
}

template <class Word>
Conversion make_swap_conversion(const PredefinedTypeInfo& type_info) {
  const SwapKernel swap = select_swap_kernel(sizeof(Word));
  return {swap, type_info.family == TypeFamily::logical ? map_values<Word, normalize_logical<Word>> : swap};
}

Conversion select_value_conversion(const PredefinedTypeInfo& type_info, Count value_size) {
  if (type_info.number_format == NumberFormat::long_double)
    return {map_values<long double, to_binary128>, map_values<Word128, from_binary128>};
  if (type_info.external32_size != type_info.size) {
    return type_info.number_format == NumberFormat::i64   ? resizing_conversion<std::int64_t, std::int32_t>
           : type_info.number_format == NumberFormat::u64 ? resizing_conversion<std::uint64_t, std::uint32_t>
                                                          : resizing_conversion<std::uint32_t, std::uint16_t>;
  }
  switch (value_size) {
    case 1: return make_swap_conversion<std::uint8_t>(type_info);
    case 2: return make_swap_conversion<std::uint16_t>(type_info);
    case 4: return make_swap_conversion<std::uint32_t>(type_info);
    case 8: return make_swap_conversion<std::uint64_t>(type_info);
    default: return make_swap_conversion<Word128>(type_info);
  }
}

[[gnu::noinline]] Conversion select_conversion(const PredefinedTypeInfo& type_info) {
  const Count value_count = type_info.family == TypeFamily::complex ? 2 : 1;
  const Conversion value_conversion = select_value_conversion(type_info, type_info.size / value_count);
  return {value_conversion.pack, value_conversion.unpack, value_count, type_info.size,
          type_info.external32_size};
}

const Conversion& get_conversion(PredefinedType basic_type) {
  static const auto conversions = [] {
    std::array<Conversion, predefined_type_count> all;
    for (int index = 0; index < predefined_type_count; ++index)
      all[index] = select_conversion(get_type_info(static_cast<PredefinedType>(index)));
    return all;
  }();
  return conversions[static_cast<int>(basic_type)];
}

// Converts between external bytes and packed ones, which pass through a bounce buffer.
class Converter {
 public:
  Converter(Direction direction, const Buffer& buffer, Byte* external, Count begin, Count end)
      : direction_(direction),
        cursor_(buffer),
        bounce_buffer_(cursor_.get_preferred_chunk_size(), end - begin),
        external_(external),
        end_(end) {
    cursor_.seek(begin);
    if (cursor_.is_contiguous()) {
      next_ = cursor_.get_address();
      limit_ = next_ + (end - begin);
    }
  }

  void run(const Datatype& type) {
    visit_elements(type, cursor_.get_position(), end_,
                   [this](PredefinedType basic_type, Count count) { convert(basic_type, count); });
    if (direction_ == Direction::unpack && !cursor_.is_contiguous()) advance_buffer();
  }

 private:
  void convert(PredefinedType basic_type, Count count) {
    const Conversion& conversion = get_conversion(basic_type);
    while (count > 0) {
      if (limit_ - next_ < conversion.size) advance_buffer();
      const Count batch =
          count * conversion.size <= limit_ - next_ ? count : (limit_ - next_) / conversion.size;
      if (direction_ == Direction::pack) {
        conversion.pack(next_, external_, batch * conversion.value_count);
      } else {
        conversion.unpack(external_, next_, batch * conversion.value_count);
      }
      next_ += batch * conversion.size;
      external_ += batch * conversion.external_size;
      count -= batch;
    }
  }

  // Advances the bounce buffer to the first element that has not been converted.
  void advance_buffer() {
    Count size = bounce_buffer_.size();
    if (direction_ == Direction::pack) {
      cursor_.seek(cursor_.get_position() - (limit_ - next_));
      size = std::min(size, end_ - cursor_.get_position());
      cursor_.pack(bounce_buffer_.data(), size);
    } else {
      cursor_.unpack(bounce_buffer_.data(), next_ - bounce_buffer_.data());
    }
    next_ = bounce_buffer_.data();
    limit_ = next_ + size;
  }

  Direction direction_;
  Cursor cursor_;
  BounceBuffer<TuningProfile::Datatypes::external32_bounce_size> bounce_buffer_;
  Byte *next_ = bounce_buffer_.data(), *limit_ = next_;
  Byte* external_;
  Count end_;
};

}  // namespace

void pack_external32(const Buffer& source, Byte* external, Count begin, Count end) {
  if (begin < end) Converter(Direction::pack, source, external, begin, end).run(source.get_type());
}

void unpack_external32(const Buffer& target, const Byte* external, Count begin, Count end) {
  if (begin < end)
    Converter(Direction::unpack, target, add_offset(external, 0), begin, end).run(target.get_type());
}

}  // namespace weft
