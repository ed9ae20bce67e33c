#include "comm/topology/graph.hpp"

#include <map>
#include <optional>

#include "collective/algorithms.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"
#include "message/wait.hpp"

namespace weft {
namespace {

constexpr int edges_tag = -2;  // negative, so distinct from every user tag

using EdgesByRank = std::map<int, std::vector<Edge>>;

// A sparse all-to-all by nonblocking consensus. No rank knows which ranks send to it, so each enters a
// barrier when its synchronous sends have been matched, and receives until that barrier completes.
//
// If a rank is lost, the others still take every step. The barrier may then fail on one rank while another
// is still sending to it, so the first notifies all others with an empty message, and they cancel their
// sends. They also do if the collectives are revoked, since a rank may then never enter the exchange.
class SparseExchange {
 public:
  explicit SparseExchange(Communicator& comm) : comm_(comm) {}

  void run(const EdgesByRank& outgoing) {
    for (const auto& [rank, edges] : outgoing)
      sends_.push_back(start_send_to(rank, edges, SendMode::synchronous));
    for (const Ref<Request>& send : sends_) receive_until_done(*send);
    const Ref<Request> consensus =
        Collective::create_request(comm_, [](Collective& c) { return barrier(c); });
    consensus->start();
    receive_until_done(*consensus);
    if (consensus->get_error() == nullptr || is_cancelled_) return;
    for (int rank = 0; rank < comm_.size(); ++rank) {
      if (rank != comm_.get_rank()) start_send_to(rank, {}, SendMode::standard)->wait_until_done();
    }
  }

  EdgesByRank incoming;
  std::optional<Error> error;  // the first

 private:
  Ref<Request> start_send_to(int rank, const std::vector<Edge>& edges, SendMode mode) const {
    return start_send(comm_.to(rank, edges_tag, Subcontext::setup), Buffer::of(edges), mode);
  }

  bool should_cancel() const {
    return !is_cancelled_ && comm_.get_context().find_revocation(Subcontext::collective,
                                                                 comm_.get_next_blocking_tag()) != nullptr;
  }

  void cancel_sends() {
    is_cancelled_ = true;
    for (const Ref<Request>& send : sends_) {
      if (!send->is_done()) send->cancel();
    }
  }

  void receive_until_done(const Request& request) {
    const ReceiveSpec any_sender = comm_.from(any_source, edges_tag, Subcontext::setup);
    while (!request.is_done()) {
      wait_until(
          comm_.get_progress(),
          [&] { return request.is_done() || find_message(any_sender) != nullptr || should_cancel(); },
          [&] { return request.describe(); });
      if (should_cancel()) cancel_sends();
      while (const UnexpectedMessage* message = find_message(any_sender))
        receive_edges(message->get_header().envelope);
    }
    if (request.get_error() != nullptr && !error) error = *request.get_error();
  }

  void receive_edges(Envelope envelope) try {
    std::vector<Edge>& edges = incoming[envelope.source];
    edges.resize(envelope.size / sizeof(Edge));
    receive(comm_.from(envelope.source, edges_tag, Subcontext::setup), Buffer::of(edges));
    if (!edges.empty() || is_cancelled_) return;
    cancel_sends();
    fail(ErrorClass::proc_aborted, "rank {} reports that a rank of comm_old is lost", envelope.source);
  } catch (const Error& failure) {
    if (!error) error = failure;
  }

  Communicator& comm_;
  std::vector<Ref<Request>> sends_;
  bool is_cancelled_ = false;
};

}  // namespace

int Graph::count_edges(std::span<const int> ends, int available) {
  if (std::ssize(ends) > available)
    fail(ErrorClass::arg, "nnodes is {}, but the communicator has {} ranks", ends.size(), available);
  int total = 0;
  for (size_t node = 0; node < ends.size(); ++node) {
    if (ends[node] < total)
      fail(ErrorClass::arg, "index[{}] is {}, which is below {}", node, ends[node], total);
    total = ends[node];
  }
  return total;
}

Graph::Graph(std::span<const int> node_ends, std::span<const int> all_edges, int rank)
    : Topology(Kind::graph),
      ends(node_ends.begin(), node_ends.end()),
      edges(all_edges.begin(), all_edges.end()) {
  const std::span<const int> neighbors = get_neighbors(rank);
  sources.assign(neighbors.begin(), neighbors.end());
  destinations = sources;
}

std::span<const int> Graph::get_neighbors(int rank) const {
  return std::span(edges).first(ends[rank]).subspan(rank > 0 ? ends[rank - 1] : 0);
}

Ref<Communicator> create_distributed_graph(Communicator& parent, std::span<const Edge> edges, bool weighted) {
  EdgesByRank outgoing;
  for (const Edge& edge : edges) {
    outgoing[edge.source].push_back(edge);
    if (edge.destination != edge.source) outgoing[edge.destination].push_back(edge);
  }
  SparseExchange exchange(parent);
  exchange.run(outgoing);
  // Every rank takes part even after an error. This also separates the exchange from the next one on
  // `parent`.
  Ref<Communicator> comm = parent.clone();
  if (exchange.error) throw Error(*exchange.error);

  const Ref<DistributedGraph> graph = make<DistributedGraph>(weighted);
  for (const auto& [sender, received] : exchange.incoming) {
    for (const Edge& edge : received) {
      if (edge.destination == comm->get_rank()) {
        graph->sources.push_back(edge.source);
        if (weighted) graph->source_weights.push_back(edge.weight);
      }
      if (edge.source == comm->get_rank()) {
        graph->destinations.push_back(edge.destination);
        if (weighted) graph->destination_weights.push_back(edge.weight);
      }
    }
  }
  if (const Count degree = std::max(std::ssize(graph->sources), std::ssize(graph->destinations));
      degree > max_edge_count)
    fail(ErrorClass::arg, "this rank's indegree or outdegree is {}, but the limit is {}", degree,
         max_edge_count);
  comm->topology = graph;
  return comm;
}

}  // namespace weft
