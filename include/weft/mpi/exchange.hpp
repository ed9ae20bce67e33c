// Irregular exchange: each rank passes items with their destinations, and receives those that were sent to
// it.
#pragma once

#include <weft/mpi/exchanger.hpp>

namespace weft::mpi {

// Items are in the order of their sources, and then in the order in which each source passed them.
template <class... Ts>
struct Received {
  std::tuple<Vector<Ts>...> arrays;
  std::vector<int> sources;  // of each item
  Count total = 0;           // of the items that all ranks sent

  std::size_t size() const { return sources.size(); }

  template <std::size_t Array = 0>
  auto& items() {
    return std::get<Array>(arrays);
  }
  template <std::size_t Array = 0>
  const auto& items() const {
    return std::get<Array>(arrays);
  }
};

template <class R>
concept Destinations = std::ranges::forward_range<const R> && std::integral<std::ranges::range_value_t<R>>;

template <class R>
concept Items = std::ranges::forward_range<const R> && Sendable<std::ranges::range_value_t<R>>;

namespace detail {

// Counts the items for each rank. Bad arguments leave nothing to send, and return an error to throw after the
// header exchange.
template <class Ranks>
std::optional<Error> count_items(Exchanger& exchanger, int size, const Ranks& destinations,
                                 std::initializer_list<Count> lengths) {
  try {
    for (const Count length : lengths) require_count("an array", length, std::ranges::distance(destinations));
    Exchanger::Segment* const segments = exchanger.get_segments();
    for (const auto rank : destinations) {
      if (static_cast<std::uint64_t>(rank) >= static_cast<std::uint64_t>(size))
        fail(MPI_ERR_RANK, "a destination is ", rank, ", but the communicator has ", size, " ranks");
      if (segments[rank].count++ == 0) [[unlikely]]
        exchanger.add_destination(static_cast<int>(rank));
    }
    return std::nullopt;
  } catch (const Error& error) {
    exchanger.begin({});
    return error;
  }
}

// Copies each item to its segment. The iterators traverse the arrays.
template <class Ranks, class... Iterators>
void pack_segments(Exchanger& exchanger, const Ranks& destinations, Iterators... next) {
  std::byte* const send_buffer = exchanger.assign_offsets();
  Exchanger::Segment* const segments = exchanger.get_segments();
  for (const auto rank : destinations) {
    Exchanger::Segment& segment = segments[rank];
    const std::size_t index = segment.filled++, count = segment.count;
    std::byte* array = send_buffer + segment.offset;
    const auto put = [&]<class T>(const T& item) {
      std::memcpy(array + index * sizeof(T), std::addressof(item), sizeof(T));
      array += count * sizeof(T);
    };
    (put(static_cast<const std::iter_value_t<Iterators>&>(*next++)), ...);
  }
}

// std::fill_n, in blocks of a fixed size so that -O2 vectorizes it.
inline int* fill_run(int* next, std::size_t count, int value) {
  constexpr std::size_t block = 16;
  for (; count >= block; count -= block) next = std::fill_n(next, block, value);
  return std::fill_n(next, count, value);
}

}  // namespace detail

// Collective. Item i, which is element i of every array, goes to destinations[i]. Reuses the memory of
// `received`, whose own arrays may be the arguments.
template <Destinations Ranks, Items... Arrays>
void exchange_into(Received<std::ranges::range_value_t<Arrays>...>& received, const Communicator& comm,
                   const Ranks& destinations, const Arrays&... arrays) {
  static_assert(sizeof...(Arrays) > 0, "an exchange needs an array of items");
  static constexpr std::size_t sizes[] = {sizeof(std::ranges::range_value_t<Arrays>)...};
  detail::Exchanger& exchanger = detail::Exchanger::get(comm);
  exchanger.begin(sizes);
  const std::optional<Error> argument_error =
      detail::count_items(exchanger, comm.size(), destinations, {std::ranges::distance(arrays)...});
  if (!argument_error) detail::pack_segments(exchanger, destinations, std::ranges::begin(arrays)...);
  received.total = exchanger.exchange_headers(std::ranges::distance(destinations), argument_error);

  std::size_t count = 0;
  for (const auto& segment : exchanger.get_incoming()) count += segment.count;
  received.sources.resize(count);
  auto source = received.sources.data();
  for (const auto& segment : exchanger.get_incoming())
    source = detail::fill_run(source, segment.count, segment.rank);
  const auto deliver = [&](auto&... results) {
    (results.resize(count), ...);
    void* const targets[] = {results.data()...};
    exchanger.deliver(targets);
  };
  std::apply(deliver, received.arrays);
}

template <Destinations Ranks, Items... Arrays>
Received<std::ranges::range_value_t<Arrays>...> exchange(const Communicator& comm, const Ranks& destinations,
                                                         const Arrays&... arrays) {
  Received<std::ranges::range_value_t<Arrays>...> received;
  exchange_into(received, comm, destinations, arrays...);
  return received;
}

// Collective, with the same method on every rank.
inline void set_exchange_method(const Communicator& comm, ExchangeMethod method) {
  detail::Exchanger::get(comm).method = method;
}

}  // namespace weft::mpi
