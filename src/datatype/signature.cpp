#include "datatype/signature.hpp"

#include <algorithm>
#include <map>

#include "datatype/walk.hpp"

namespace weft {
namespace {

// A polynomial hash modulo a prime, so that the hash of a concatenation follows from those of its parts.
struct SequenceHash {
  static constexpr std::uint64_t prime = (std::uint64_t{1} << 61) - 1;
  static constexpr std::uint64_t base = 0x13c6ef372fe94f82;

  static SequenceHash from_symbol(int code) { return {static_cast<std::uint64_t>(code) + 1, base}; }

  SequenceHash concatenate(SequenceHash next) const {
    __extension__ using Wide = unsigned __int128;
    return {static_cast<std::uint64_t>((Wide{hash} * next.scale + next.hash) % prime),
            static_cast<std::uint64_t>(Wide{scale} * next.scale % prime)};
  }

  SequenceHash repeat(Count copies) const {
    SequenceHash result;
    for (SequenceHash doubled = *this; copies > 0; copies /= 2, doubled = doubled.concatenate(doubled)) {
      if (copies % 2 != 0) result = result.concatenate(doubled);
    }
    return result;
  }

  std::uint64_t hash = 0, scale = 1;
};

class Hasher {
 public:
  SequenceHash hash_stream(const Datatype& type, Count size) {
    if (size == 0) return {};
    auto cached = type_hashes_.find(&type);
    if (cached == type_hashes_.end())
      cached = type_hashes_.emplace(&type, hash_prefix(type, type.size())).first;
    const SequenceHash copies = cached->second.repeat(size / type.size());
    return size % type.size() == 0 ? copies : copies.concatenate(hash_prefix(type, size % type.size()));
  }

 private:
  SequenceHash hash_prefix(const Datatype& type, Count size) {
    if (type.is_leaf())
      return SequenceHash::from_symbol(size == type.size() ? static_cast<int>(type.get_layout().basic_type)
                                                           : predefined_type_count);
    const Blocks blocks = type.get_blocks();
    if (blocks.types == nullptr) return hash_stream(*blocks.common_type, size);
    SequenceHash sequence;
    for (Count i = 0; size > 0; ++i) {
      const Count part = std::min(size, blocks.get_length(i) * blocks.get_type(i).size());
      sequence = sequence.concatenate(hash_stream(blocks.get_type(i), part));
      size -= part;
    }
    return sequence;
  }

  std::map<const Datatype*, SequenceHash> type_hashes_;
};

std::string summarize(const Datatype& type, Count size) {
  const Count end = find_last_boundary(type, &ElementBoundary::bytes, size).bytes;
  // visit_elements is linear in the number of visits, so only a prefix of a mixed type is summarized.
  const Count summarized_size =
      get_uniform_type(type)
          ? end
          : find_last_boundary(type, &ElementBoundary::bytes, std::min<Count>(end, 96)).bytes;
  std::string text;
  visit_elements(type, 0, summarized_size, [&](PredefinedType basic_type, Count count) {
    text += format_text("{}{} {}", text.empty() ? "" : ", ", count, get_type_info(basic_type).name);
  });
  return summarized_size == size ? text
                                 : format_text("{}{}{}", text, text.empty() ? "" : ", ",
                                               summarized_size < end ? "..." : "part of an element");
}

}  // namespace

Signature Signature::compute(const Datatype& type, Count size) {
  Signature signature{.hash = Hasher().hash_stream(type, size).hash,
                      .packed = get_uniform_type(type) == PredefinedType::packed};
  (size > 0 ? summarize(type, size) : "nothing").copy(signature.summary, sizeof signature.summary);
  return signature;
}

}  // namespace weft
