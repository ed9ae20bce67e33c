#pragma once

#include <string>

#include "collective/collective_comm.hpp"
#include "comm/attributes.hpp"
#include "comm/info.hpp"

namespace weft {

class SendBuffer;
class StreamQueue;
class Topology;

// As a Channel, it reaches the ranks that point-to-point calls name: an intercommunicator's remote group.
class Communicator final : public CollectiveComm {
 public:
  // An intercommunicator is given two intracommunicators that only it uses: of its local group, and of both.
  explicit Communicator(Channel channel, Ref<Communicator> local = nullptr,
                        Ref<Communicator> both_groups = nullptr);
  ~Communicator() override;

  // The ranks of the job, and this one alone. The first may exist once in each start of `progress`.
  static Ref<Communicator> create_world(ProgressContext& progress);
  static Ref<Communicator> create_self(ProgressContext& progress);

  bool is_inter() const { return static_cast<bool>(local_); }
  Communicator& get_local_comm() { return local_ ? *local_ : *this; }

  // An intracommunicator of all its processes: for an intercommunicator, one group and then the other.
  Communicator& get_union_comm() { return union_ ? *union_ : *this; }

  // Collective. The same processes in a new context, and nothing else of this communicator's.
  Ref<Communicator> clone() { return clone_in(select_child_progress()); }
  // For a window or a file, whose state belongs to the primary progress context.
  Ref<Communicator> clone_in_primary() { return clone_in(get_progress().get_primary()); }

  // The progress context for the next communicator that is made from this one. All ranks must call it.
  ProgressContext& select_child_progress();

  void on_collective_failure(int tag) override;

  std::string name;
  Attributes attributes;
  Ref<Info> hints;
  Ref<const Topology> topology;
  Ref<SendBuffer> send_buffer;
  Ref<StreamQueue> stream_queue;
  Ref<const Group> creation_group;  // the argument of MPI_Comm_create, whose handle stays valid with it
  Ref<Session> session;             // null in the world model
  ContextPin pin;                   // once it has been freed, since its destructor needs the primary lock

 private:
  Ref<Communicator> clone_in(ProgressContext& progress);

  std::uint32_t child_count_ = 0;
  Ref<Communicator> local_, union_;
};

}  // namespace weft
