// The messages of tagged reductions. A rank combines its own elements' contributions into a partial result,
// and sends that directly to each destination: no rank relays, so no result waits for a rank that is busy
// elsewhere.
#pragma once

#include <weft/mpi/communicator.hpp>
#include <weft/mpi/operations.hpp>

#include <algorithm>
#include <deque>
#include <map>
#include <string_view>
#include <typeinfo>

namespace weft::mpi::detail {

using Key = std::vector<Count>;  // a pattern, and then the tags

inline std::uint64_t hash_bytes(std::string_view bytes) {  // FNV-1a: the same in every process
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

// std::plus<double> and std::plus<> are one operation.
template <class Op, class T>
struct Canonical {
  using type = Op;
};
template <template <class> class Standard, class T>
struct Canonical<Standard<T>, T> {
  using type = Standard<void>;
};

template <class T>
std::uint64_t get_type_hash() {
  static const std::uint64_t hash = hash_bytes(typeid(T*).name());
  return hash;
}

// The parameters that must match on all participants of a reduction.
struct Signature {
  enum class Mismatch : std::uint64_t { none, type, operation, size, destinations };

  template <class T, class Op>
  static Signature create(Count count, std::span<const int> destinations) {
    return {get_type_hash<T>(), get_type_hash<typename Canonical<Op, T>::type>(), count,
            hash_bytes({reinterpret_cast<const char*>(destinations.data()), destinations.size_bytes()})};
  }

  // Records the first mismatch, which is then sent with this signature.
  void compare(const Signature& other) {
    if (mismatch != Mismatch::none) return;
    if (other.mismatch != Mismatch::none) {
      *this = other;
    } else if (type != other.type) {
      mismatch = Mismatch::type;
    } else if (operation != other.operation) {
      mismatch = Mismatch::operation;
    } else if (count != other.count) {
      mismatch = Mismatch::size;
      other_count = other.count;
    } else if (destinations != other.destinations) {
      mismatch = Mismatch::destinations;
    }
  }

  void throw_if_mismatched(const std::string& name) const {
    if (mismatch == Mismatch::type)
      fail(MPI_ERR_TYPE, name, ": the participants disagree on the element type");
    if (mismatch == Mismatch::operation)
      fail(MPI_ERR_OP, name, ": the participants disagree on the operation");
    if (mismatch == Mismatch::destinations)
      fail(MPI_ERR_RANK, name, ": the participants disagree on the destinations");
    if (mismatch == Mismatch::size)
      fail(MPI_ERR_COUNT, name, ": the participants disagree on the size, ", count, " or ", other_count,
           " elements");
  }

  std::uint64_t type, operation;
  Count count;
  std::uint64_t destinations;
  Mismatch mismatch = Mismatch::none;
  Count other_count = 0;
};

// The wire format: a header, a key and values.
class PartialResult {
 public:
  struct Header {
    Signature signature;
    Count contributors;
    std::size_t key_size;
  };

  explicit PartialResult(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}

  PartialResult(const Signature& signature, Count contributors, const Key& key,
                std::span<const std::byte> values) {
    const Header header{signature, contributors, key.size()};
    bytes_.resize(sizeof header + key.size() * sizeof(Count) + values.size());
    std::memcpy(bytes_.data(), &header, sizeof header);
    const auto key_bytes = std::as_bytes(std::span(key));
    std::copy(values.begin(), values.end(),
              std::copy(key_bytes.begin(), key_bytes.end(), bytes_.data() + sizeof header));
  }

  Header get_header() const {
    Header header;
    std::memcpy(&header, bytes_.data(), sizeof header);
    return header;
  }

  Key get_key() const {
    Key key(get_header().key_size);
    std::copy(bytes_.data() + sizeof(Header), get_values(), reinterpret_cast<std::byte*>(key.data()));
    return key;
  }

  const std::byte* get_values() const {
    return bytes_.data() + sizeof(Header) + get_header().key_size * sizeof(Count);
  }
  std::span<const std::byte> get_bytes() const { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

// The partial results of one reduction, by source.
struct PartialResultSet {
  std::map<int, PartialResult> partials;
  Count contributors = 0;
};

class PartialResultChannel {
 public:
  explicit PartialResultChannel(const Communicator& comm) : comm_(comm.dup()) {}
  PartialResultChannel(const PartialResultChannel&) = delete;
  PartialResultChannel& operator=(const PartialResultChannel&) = delete;

  // Waiting here for a destination to receive its partial result could deadlock.
  ~PartialResultChannel() {
    if (finalized()) return;
    remove_completed_sends();
    if (pending_sends_.empty()) return;
    Runtime::get().at_finalize(
        [unsent = std::make_shared<std::deque<PendingSend>>(std::move(pending_sends_))] { unsent->clear(); });
  }

  const Communicator& get_comm() const { return comm_; }

  void send(PartialResult partial, std::span<const int> destinations) {
    remove_completed_sends();
    const auto shared = std::make_shared<const PartialResult>(std::move(partial));
    for (const int rank : destinations) {
      if (rank == comm_.rank()) {
        store(rank, *shared);
      } else {
        pending_sends_.push_back({shared, comm_.isend(rank, 0, shared->get_bytes())});
      }
    }
  }

  // Returns the oldest unclaimed reduction with this key. It fills as receive() is called.
  std::shared_ptr<const PartialResultSet> acquire_round(const Key& key) {
    const auto iterator = rounds_.try_emplace(key).first;
    Rounds& rounds = iterator->second;
    if (rounds.claimed == rounds.open.size()) rounds.open.push_back(std::make_shared<PartialResultSet>());
    return rounds.open[rounds.claimed++];
  }

  // Removes the claimed reductions under this key that all `contributors` have reached.
  void release_rounds(const Key& key, Count contributors) {
    const auto iterator = rounds_.find(key);
    if (iterator == rounds_.end()) return;
    Rounds& rounds = iterator->second;
    for (; rounds.claimed > 0 && rounds.open.front()->contributors >= contributors; --rounds.claimed)
      rounds.open.erase(rounds.open.begin());
    if (rounds.open.empty()) rounds_.erase(iterator);
  }

  // Stores one more partial result, if one has arrived.
  bool receive(WaitMode mode) {
    if (pending_receives_.empty() && mode == WaitMode::blocking) match(mode);
    while (match(WaitMode::nonblocking)) continue;
    if (pending_receives_.empty()) return false;
    PendingReceive& oldest = pending_receives_.front();
    if (mode == WaitMode::nonblocking && !oldest.request.ready()) return false;
    oldest.request.wait();
    store(oldest.source, PartialResult(std::move(oldest.bytes)));
    pending_receives_.pop_front();
    return true;
  }

 private:
  struct PendingSend {
    std::shared_ptr<const PartialResult> partial;
    Request request;
  };

  struct PendingReceive {
    int source;
    std::vector<std::byte> bytes;
    Request request{};
  };

  // A key may be used again, and each source's partial results arrive in order.
  struct Rounds {
    std::vector<std::shared_ptr<PartialResultSet>> open;
    std::size_t claimed = 0;
  };

  void remove_completed_sends() {
    while (!pending_sends_.empty() && pending_sends_.front().request.test()) pending_sends_.pop_front();
  }

  bool match(WaitMode mode) {
    MPI_Message message = MPI_MESSAGE_NULL;
    Status status;
    int found = 1;
    if (mode == WaitMode::blocking) {
      call(MPI_Mprobe, any_source, 0, comm_.native(), &message, status.native());
    } else {
      call(MPI_Improbe, any_source, 0, comm_.native(), &found, &message, status.native());
    }
    if (found == 0) return false;
    const Count size = status.count<std::byte>().value();
    pending_receives_.push_back({status.source(), std::vector<std::byte>(static_cast<std::size_t>(size))});
    MPI_Request request = MPI_REQUEST_NULL;
    call(WEFT_MPI_LARGE(MPI_Imrecv), pending_receives_.back().bytes.data(), narrow(size), MPI_BYTE, &message,
         &request);
    pending_receives_.back().request = Request(request);
    return true;
  }

  void store(int source, PartialResult partial) {
    auto& open = rounds_[partial.get_key()].open;
    auto round = std::partition_point(
        open.begin(), open.end(), [&](const auto& earlier) { return earlier->partials.contains(source); });
    if (round == open.end()) round = open.insert(round, std::make_shared<PartialResultSet>());
    (*round)->contributors += partial.get_header().contributors;
    (*round)->partials.emplace(source, std::move(partial));
  }

  const Communicator comm_;
  std::deque<PendingSend> pending_sends_;
  std::deque<PendingReceive> pending_receives_;
  std::map<Key, Rounds> rounds_;
};

}  // namespace weft::mpi::detail
