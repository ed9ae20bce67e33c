// The protocol of an irregular exchange, which knows items only by their sizes.
//
// A rank's items for one destination are a segment: a header, and then each array. First the headers are
// exchanged, with small segments inline. Then every rank knows the total, and whether any rank was given bad
// arguments. Last, the arrays of large segments are received directly into the result.
#pragma once

#include <weft/mpi/communicator.hpp>
#include <weft/mpi/scratch.hpp>

#include <algorithm>
#include <cstring>

namespace weft::mpi {

enum class ExchangeMethod {
  automatic,  // direct on up to 16 ranks
  direct,     // one message to every rank, and nothing else
  sparse,     // one message to each destination, and one reduction
};

namespace detail {

class Exchanger {
 public:
  struct Segment {
    int rank;
    std::size_t count = 0;
    std::size_t offset = 0;  // of the first array, in the send buffer or the receive buffer
    std::size_t filled = 0;
  };

  // Collective on first use, when it duplicates the communicator so that no receive of the program's can
  // match.
  static Exchanger& get(const Communicator& comm) {
    static const int key = create_key();
    void* attribute = nullptr;
    int found = 0;
    call(MPI_Comm_get_attr, comm.native(), key, &attribute, &found);
    if (found != 0) return *static_cast<Exchanger*>(attribute);
    auto created = std::make_unique<Exchanger>(comm);
    call(MPI_Comm_set_attr, comm.native(), key, created.get());
    return *created.release();
  }

  explicit Exchanger(const Communicator& comm)
      : comm_(comm.dup()), outgoing_(static_cast<std::size_t>(comm.size()), Segment{0}) {}

  ExchangeMethod method = ExchangeMethod::automatic;

  // Begins an exchange of arrays whose elements have these sizes.
  void begin(std::span<const std::size_t> sizes) {
    for (const int rank : destinations_) get_segment(rank) = {rank};
    destinations_.clear();
    sizes_ = sizes;
    item_size_ = layout_ = 0;
    for (const std::size_t size : sizes) {
      item_size_ += size;
      layout_ = (layout_ + static_cast<std::uint32_t>(size)) * 0x9e3779b1;
    }
  }

  // By rank. The loops over items keep this in a register.
  Segment* get_segments() { return outgoing_.data(); }

  void add_destination(int rank) { destinations_.push_back(rank); }

  // Assigns each segment its offset in the send buffer, and returns that buffer.
  std::byte* assign_offsets() {
    std::size_t size = 0;
    for (const int rank : destinations_) {
      Segment& segment = get_segment(rank);
      segment.offset = size + sizeof(Header);
      size = segment.offset + segment.count * item_size_;
    }
    send_buffer_.reserve(size, 0);
    return send_buffer_.data();
  }

  // Sends each destination its item count, and returns the global total. If any rank has an `argument_error`,
  // all throw.
  Count exchange_headers(Count items, const std::optional<Error>& argument_error) {
    incoming_.clear();
    requests_.clear();
    received_size_ = 0;
    const Header common{0, argument_error ? invalid_total : items, layout_, 0};
    for (const int rank : destinations_) {
      Header header = common;
      header.count = static_cast<Count>(get_segment(rank).count);
      header.inline_size = static_cast<std::uint32_t>(get_inline_size(get_segment(rank)));
      std::memcpy(send_buffer_.data() + get_segment(rank).offset - sizeof header, &header, sizeof header);
    }
    const bool direct = method == ExchangeMethod::direct ||
                        (method == ExchangeMethod::automatic && comm_.size() <= max_direct_ranks);
    const Totals totals = direct ? exchange_headers_direct(common) : exchange_headers_sparse(common);
    if (argument_error) throw *argument_error;
    if (totals.error_count > 0) fail(MPI_ERR_ARG, "another rank passed invalid arguments to this exchange");
    if (totals.layouts != Count{layout_} * comm_.size())
      fail(MPI_ERR_TYPE,
           "the ranks of this exchange disagree on the number of arrays or their element sizes");
    return totals.items;
  }

  // In the order of the ranks.
  std::span<const Segment> get_incoming() const { return incoming_; }

  // Fills arrays that are sized for all incoming items.
  void deliver(std::span<void* const> arrays) {
    requests_.clear();
    std::size_t position = 0;
    for (const Segment& segment : incoming_) {
      const bool is_local = segment.rank == comm_.rank();
      for_each_array(segment, [&](std::size_t array, std::size_t offset, std::size_t size) {
        std::byte* target = static_cast<std::byte*>(arrays[array]) + position * sizes_[array];
        if (is_local || get_inline_size(segment) > 0) {
          std::memcpy(target, (is_local ? send_buffer_ : receive_buffer_).data() + offset, size);
        } else {
          start(WEFT_MPI_LARGE(MPI_Irecv), target, size, segment.rank, payload_tag);
        }
      });
      position += segment.count;
    }
    for (const int rank : destinations_) {
      if (rank == comm_.rank() || get_inline_size(get_segment(rank)) > 0) continue;
      for_each_array(get_segment(rank), [&](std::size_t, std::size_t offset, std::size_t size) {
        start(WEFT_MPI_LARGE(MPI_Isend), send_buffer_.data() + offset, size, rank, payload_tag);
      });
    }
    wait_for_requests();
    send_buffer_.trim();
    receive_buffer_.trim();
  }

 private:
  static constexpr int max_direct_ranks = 16;
  static constexpr std::size_t max_inline_size = 32000;
  static constexpr Count invalid_total = -1;
  static constexpr int payload_tag = 0, direct_tag = 1, sparse_tag = 2;

  struct Header {
    Count count;
    Count sender_total;  // or `invalid_total`
    std::uint32_t layout;
    std::uint32_t inline_size;  // bytes that follow in this message
  };
  static constexpr int max_message_size = sizeof(Header) + max_inline_size;

  // Sums over the ranks.
  struct Totals {
    void add(const Header& header) {
      items += header.sender_total;
      error_count += header.sender_total == invalid_total;
      layouts += header.layout;
    }
    Count items = 0, error_count = 0, layouts = 0;
  };

  Segment& get_segment(int rank) { return outgoing_[static_cast<std::size_t>(rank)]; }

  static int create_key() {
    MPI_Comm_delete_attr_function* const destroy = [](MPI_Comm, int, void* exchanger, void*) -> int {
      delete static_cast<Exchanger*>(exchanger);
      return MPI_SUCCESS;
    };
    int key = MPI_KEYVAL_INVALID;
    call(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, destroy, &key, nullptr);
    Runtime::get().at_finalize([key]() mutable { try_call(MPI_Comm_free_keyval, &key); });
    return key;
  }

  std::size_t get_inline_size(const Segment& segment) const {
    return segment.count * item_size_ <= max_inline_size ? segment.count * item_size_ : 0;
  }

  template <class Visit>
  void for_each_array(const Segment& segment, Visit visit) const {
    std::size_t offset = segment.offset;
    for (std::size_t array = 0; array < sizes_.size(); offset += segment.count * sizes_[array++])
      visit(array, offset, segment.count * sizes_[array]);
  }

  template <class Function, class Void>
  void start(Function function, Void* data, std::size_t size, int rank, int tag) {
    call(function, data, narrow(static_cast<Count>(size)), MPI_BYTE, rank, tag, comm_.native(),
         &requests_.emplace_back(MPI_REQUEST_NULL));
  }

  template <class Function>
  void start_header(Function function, int rank, int tag) {
    const Segment& segment = get_segment(rank);
    start(function, send_buffer_.data() + segment.offset - sizeof(Header),
          sizeof(Header) + get_inline_size(segment), rank, tag);
  }

  void wait_for_requests() {
    if (!requests_.empty())
      call(MPI_Waitall, narrow<int>(std::ssize(requests_)), requests_.data(), MPI_STATUSES_IGNORE);
  }

  std::byte* reserve_message() {
    receive_buffer_.reserve(received_size_ + max_message_size, received_size_);
    return receive_buffer_.data() + received_size_;
  }

  Header accept_message(int source) {
    Header header;
    std::memcpy(&header, receive_buffer_.data() + received_size_, sizeof header);
    if (header.count == 0) return header;
    incoming_.push_back({source, static_cast<std::size_t>(header.count), received_size_ + sizeof header});
    received_size_ += sizeof header + header.inline_size;
    return header;
  }

  void accept_local_segment() {
    const Segment& is_local = get_segment(comm_.rank());
    if (is_local.count > 0) incoming_.push_back({comm_.rank(), is_local.count, is_local.offset});
  }

  Totals exchange_headers_direct(const Header& empty) {
    for (int step = 1; step < comm_.size(); ++step) {
      const int rank = (comm_.rank() + step) % comm_.size();
      if (get_segment(rank).count > 0) {
        start_header(WEFT_MPI_LARGE(MPI_Isend), rank, direct_tag);
      } else {
        start(WEFT_MPI_LARGE(MPI_Isend), &empty, sizeof empty, rank, direct_tag);
      }
    }
    Totals totals;
    totals.add(empty);
    for (int source = 0; source < comm_.size(); ++source) {
      if (source == comm_.rank()) {
        accept_local_segment();
        continue;
      }
      call(MPI_Recv, reserve_message(), max_message_size, MPI_BYTE, source, direct_tag, comm_.native(),
           MPI_STATUS_IGNORE);
      totals.add(accept_message(source));
    }
    wait_for_requests();
    return totals;
  }

  // A rank joins the reduction when its synchronous sends have been matched, so the reduction ends only when
  // every message has been. A fast rank may then be one exchange ahead, but not two: the tags alternate.
  Totals exchange_headers_sparse(const Header& common) {
    const int tag = sparse_tag + static_cast<int>(sparse_rounds_++ % 2);
    for (const int rank : destinations_)
      if (rank != comm_.rank()) start_header(WEFT_MPI_LARGE(MPI_Issend), rank, tag);
    MPI_Request receive = MPI_REQUEST_NULL, reduction = MPI_REQUEST_NULL;
    for (const MPI_Request send : requests_) receive_until(send, receive, tag);
    Totals totals;
    totals.add(common);
    call(MPI_Iallreduce, MPI_IN_PLACE, &totals, 3, MPI_INT64_T, MPI_SUM, comm_.native(), &reduction);
    receive_until(reduction, receive, tag);

    Status last;
    call(MPI_Cancel, &receive);
    call(MPI_Wait, &receive, last.native());
    if (!last.cancelled()) accept_message(last.source());
    accept_local_segment();
    std::sort(incoming_.begin(), incoming_.end(),
              [](const Segment& a, const Segment& b) { return a.rank < b.rank; });
    return totals;
  }

  // Accepts messages until `awaited` has completed, and leaves a receive posted.
  void receive_until(MPI_Request awaited, MPI_Request& receive, int tag) {
    MPI_Request pair[] = {awaited, receive};
    while (pair[0] != MPI_REQUEST_NULL) {
      if (pair[1] == MPI_REQUEST_NULL)
        call(MPI_Irecv, reserve_message(), max_message_size, MPI_BYTE, any_source, tag, comm_.native(),
             &pair[1]);
      int index = 0;
      Status status;
      call(MPI_Waitany, 2, pair, &index, status.native());
      if (index == 1) accept_message(status.source());
    }
    receive = pair[1];
  }

  const Communicator comm_;
  std::vector<Segment> outgoing_;  // by rank; an exchange touches only those of its destinations
  std::vector<int> destinations_;
  std::vector<Segment> incoming_;
  std::vector<MPI_Request> requests_;
  ScratchBuffer send_buffer_, receive_buffer_;
  std::size_t received_size_ = 0;
  std::span<const std::size_t> sizes_;
  std::size_t item_size_ = 0;
  std::uint32_t layout_ = 0;
  unsigned sparse_rounds_ = 0;
};

}  // namespace detail
}  // namespace weft::mpi
