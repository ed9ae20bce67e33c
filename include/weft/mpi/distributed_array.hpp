// Tagged reductions over the elements of a distributed array that match a pattern.
#pragma once

#include <weft/mpi/partials.hpp>

namespace weft::mpi {

using Index = std::vector<Count>;

inline constexpr Count any = -1;  // in a pattern, every index along an axis

// Reductions are the same if their sets and their tags are.
struct Reduction {
  Index set;
  std::vector<Count> tags;
  std::vector<int> to;  // the ranks that get the result
};

namespace detail {

inline std::string format_index(std::span<const Count> numbers, bool pattern = false) {
  std::string text;
  for (const Count number : numbers)
    text.append(text.empty() ? "" : ", ").append(pattern && number == any ? "any" : std::to_string(number));
  return '{' + text + '}';
}

// A destination's side of a reduction. Like a receive, it may be destroyed without waiting.
template <class Data, class Op>
class PendingReduction : public Result<Data> {
 public:
  PendingReduction(std::shared_ptr<PartialResultChannel> channel, Key key, std::size_t axes,
                   Count contributors, Signature signature, Op op)
      : channel_(std::move(channel)),
        key_(std::move(key)),
        axes_(axes),
        contributors_(contributors),
        signature_(signature),
        op_(std::move(op)),
        collection_(channel_->acquire_round(key_)) {
    this->direction = Direction::receive;
  }

  bool advance(WaitMode mode) override {
    while (collection_->contributors < contributors_)
      if (!channel_->receive(mode)) return false;
    channel_->release_rounds(key_, contributors_);
    const auto collection = std::move(collection_);
    check_signatures(*collection);

    const auto count = static_cast<std::size_t>(signature_.count);
    if constexpr (Resizable<Data>) this->value.resize(count);
    void* const out = get_data_pointer(this->value);
    auto next = collection->partials.begin();
    std::copy_n(next->second.get_values(), count * sizeof(Element<Data>), static_cast<std::byte*>(out));
    while (++next != collection->partials.end())
      combine<Element<Data>>(op_, out, next->second.get_values(), out, count);
    return true;
  }

 private:
  void check_signatures(const PartialResultSet& collection) {
    if constexpr (Resizable<Data>)
      signature_.count = collection.partials.begin()->second.get_header().signature.count;
    for (const auto& [source, partial] : collection.partials)
      signature_.compare(partial.get_header().signature);
    if (signature_.mismatch == Signature::Mismatch::none) return;
    const std::span<const Count> key(key_);
    signature_.throw_if_mismatched("the reduction over " + format_index(key.first(axes_), true) +
                                   " with the tags " + format_index(key.subspan(axes_)));
  }

  const std::shared_ptr<PartialResultChannel> channel_;
  const Key key_;
  const std::size_t axes_;
  const Count contributors_;
  Signature signature_;
  const Op op_;
  std::shared_ptr<const PartialResultSet> collection_;
};

}  // namespace detail

// The shape of an array and the rank of each element. The elements themselves stay with the program.
class DistributedArray {
 public:
  using Owner = std::function<int(const Index&)>;

  // Collective, with the same arguments everywhere. Without an `owner`, ranks get equal blocks in row-major
  // order.
  DistributedArray(const Communicator& comm, Index shape, Owner owner = {})
      : shape_(std::move(shape)), owner_(std::move(owner)) {
    for (const Count extent : shape_) {
      if (extent < 1 || extent > std::numeric_limits<Count>::max() / size_)
        detail::fail(MPI_ERR_DIMS, "shape is ", detail::format_index(shape_),
                     ", but each extent must be positive and their product must fit a Count");
      size_ *= extent;
    }
    channel_ = std::make_shared<detail::PartialResultChannel>(comm);
  }
  DistributedArray(DistributedArray&&) = default;
  DistributedArray& operator=(DistributedArray&&) = default;

  const Index& shape() const { return shape_; }

  int owner(const Index& element) const {
    check_index("element", element, false);
    const int ranks = channel_->get_comm().size();
    if (!owner_) return static_cast<int>(get_linear_index(element) / ((size_ - 1) / ranks + 1));
    const int rank = owner_(element);
    if (rank < 0 || rank >= ranks)
      detail::fail(MPI_ERR_RANK, "the owner of ", detail::format_index(element), " is ", rank);
    return rank;
  }

  // The ranks that own an element of the set, in order.
  std::vector<int> owners(const Index& set) const {
    std::vector<int> ranks;
    for_each(set, [&](const Index& element) {
      const int rank = owner(element);
      if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
    });
    return normalize_ranks(std::move(ranks));
  }

  // This rank's elements of the set, in row-major order.
  std::vector<Index> local_elements(const Index& set) const {
    std::vector<Index> elements;
    for_each(set, [&](const Index& element) {
      if (owner(element) == channel_->get_comm().rank()) elements.push_back(element);
    });
    return elements;
  }

  // Contributes a copy of one local element's value or range. Never blocks.
  template <Contiguous Data, OperationOn<detail::Element<Data>> Op>
  void contribute(const Reduction& reduction, const Index& element, const Data& data, const Op& op) {
    using T = detail::Element<Data>;
    static_assert(std::is_class_v<Op>, "ranks cannot compare pointers to functions: use a lambda");
    const std::vector<int> destinations = normalize_ranks(reduction.to);
    const Count count = detail::get_element_count(data);
    const std::span<const T> values(detail::get_data_pointer(data), static_cast<std::size_t>(count));
    const detail::Key key = make_key(reduction);
    std::optional<LocalContributions> complete =
        record(key, reduction.set, element, detail::Signature::create<T, Op>(count, destinations),
               std::as_bytes(values));
    if (!complete) return;

    auto next = complete->values.begin();
    std::vector<std::byte>& sum = next->second;
    while (complete->signature.mismatch == detail::Signature::Mismatch::none &&
           ++next != complete->values.end())
      detail::combine<T>(op, sum.data(), next->second.data(), sum.data(), values.size());
    channel_->send({complete->signature, std::ssize(complete->values), key, sum}, destinations);
  }

  // Each destination calls this once for each reduction, at any time. `Data` is a value or a vector of them.
  template <Contiguous Data, OperationOn<detail::Element<Data>> Op>
  Future<Data> result(const Reduction& reduction, Op op) {
    static_assert(Sendable<Data> || Resizable<Data>, "a result must own its elements");
    const std::vector<int> destinations = normalize_ranks(reduction.to);
    const int rank = channel_->get_comm().rank();
    if (!std::binary_search(destinations.begin(), destinations.end(), rank))
      detail::fail(MPI_ERR_RANK, "rank ", rank, " is not among the destinations of the reduction");
    detail::Key key = make_key(reduction);
    Count contributors = 1;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis)
      if (key[axis] == any) contributors *= shape_[axis];
    const auto signature =
        detail::Signature::create<detail::Element<Data>, Op>(detail::get_element_count(Data{}), destinations);
    return Future<Data>(detail::make_operation<detail::PendingReduction<Data, Op>>(
        channel_, std::move(key), shape_.size(), contributors, signature, std::move(op)));
  }

 private:
  // This rank's contributions to one reduction. They are combined in order, once all are present.
  struct LocalContributions {
    detail::Signature signature;
    std::size_t expected;
    std::map<Count, std::vector<std::byte>> values{};  // by position in the array
  };

  void check_index(const char* name, const Index& index, bool pattern) const {
    bool valid = index.size() == shape_.size();
    for (std::size_t axis = 0; valid && axis < index.size(); ++axis)
      valid = index[axis] < shape_[axis] && index[axis] >= (pattern ? any : 0);
    if (valid) return;
    detail::fail(MPI_ERR_ARG, "the ", name, " ", detail::format_index(index, pattern),
                 " is not in an array of shape ", detail::format_index(shape_));
  }

  Count get_linear_index(const Index& element) const {
    Count found = 0;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) found = found * shape_[axis] + element[axis];
    return found;
  }

  template <class Visit>
  void for_each(const Index& set, Visit visit) const {
    check_index("set", set, true);
    Index element = set;
    std::replace(element.begin(), element.end(), any, Count{0});
    for (bool more = true; more;) {
      visit(element);
      more = false;
      for (std::size_t axis = set.size(); !more && axis-- > 0;) {
        if (set[axis] != any) continue;
        more = ++element[axis] < shape_[axis];
        if (!more) element[axis] = 0;
      }
    }
  }

  std::vector<int> normalize_ranks(std::vector<int> ranks) const {
    const int size = channel_->get_comm().size();
    for (const int rank : ranks)
      if (rank < 0 || rank >= size)
        detail::fail(MPI_ERR_RANK, "a destination is ", rank, ", but the communicator has ", size, " ranks");
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
    return ranks;
  }

  detail::Key make_key(const Reduction& reduction) const {
    check_index("set", reduction.set, true);
    detail::Key key = reduction.set;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis)
      if (shape_[axis] == 1) key[axis] = 0;  // `any` names the same set
    key.insert(key.end(), reduction.tags.begin(), reduction.tags.end());
    return key;
  }

  std::size_t get_local_count(const Index& set) {
    if (const auto known = local_counts_.find(set); known != local_counts_.end()) return known->second;
    std::size_t count = 0;
    for_each(set, [&](const Index& element) { count += owner(element) == channel_->get_comm().rank(); });
    if (local_counts_.size() == max_cached_sets) local_counts_.clear();
    return local_counts_[set] = count;
  }

  // Returns all of this rank's contributions if this is the last of them.
  std::optional<LocalContributions> record(const detail::Key& key, const Index& set, const Index& element,
                                           const detail::Signature& signature,
                                           std::span<const std::byte> values) {
    if (const int rank = owner(element); rank != channel_->get_comm().rank())
      detail::fail(MPI_ERR_RANK, "the element ", detail::format_index(element), " belongs to rank ", rank);
    for (std::size_t axis = 0; axis < set.size(); ++axis)
      if (set[axis] != any && set[axis] != element[axis])
        detail::fail(MPI_ERR_ARG, "the element ", detail::format_index(element), " is not in ",
                     detail::format_index(set, true));
    auto iterator = open_.find(key);
    if (iterator == open_.end())
      iterator = open_.emplace(key, LocalContributions{signature, get_local_count(set)}).first;
    LocalContributions& local = iterator->second;
    if (!local.values.try_emplace(get_linear_index(element), values.begin(), values.end()).second)
      detail::fail(MPI_ERR_ARG, "the element ", detail::format_index(element), " has already contributed");
    local.signature.compare(signature);
    if (local.values.size() < local.expected) return std::nullopt;
    return std::move(open_.extract(iterator).mapped());
  }

  static constexpr std::size_t max_cached_sets = 65536;

  Index shape_;
  Count size_ = 1;
  Owner owner_;
  std::shared_ptr<detail::PartialResultChannel> channel_;
  std::map<detail::Key, LocalContributions> open_;
  std::map<Index, std::size_t> local_counts_;
};

}  // namespace weft::mpi
