// Gives rings to the writers that send this endpoint the most frames, so that memory and polling follow the
// busy peers. All others write to the inbox.
//
//   reader -- ring_granted --> writer    once the writer has sent enough frames through the inbox
//   reader <-- ring_opened --- writer    follows its last frame in the inbox; the reader now polls the ring
//   reader -- ring_revoked --> writer    if the ring is idle, or another writer is much busier
//
// The writer then closes the ring and returns to the inbox. The reader empties the ring before it handles a
// later frame of that writer, so frames stay in order across both changes.
#pragma once

#include <vector>

#include "transport/shm/shm_connection.hpp"

namespace weft {

class RingTable {
 public:
  RingTable(Segment& segment, InboxReader& inbox) : segment_(segment), inbox_(inbox) {}
  ~RingTable();
  RingTable(const RingTable&) = delete;

  // The connections whose rings must be polled.
  const std::vector<ShmConnection*>& get_open() const { return open_; }
  // Also those whose writer has not yet opened its ring.
  const std::vector<ShmConnection*>& get_granted() const { return granted_; }

  // These call the listener for the frames that are left in a ring, and when a connection's ring changes.
  void before_inbox_frame(ShmConnection& writer, TransportListener& listener);
  void on_ring_opened(ShmConnection& writer, TransportListener& listener);
  // The writer must have closed its ring, finalized or died. It need not have a ring.
  void retire(ShmConnection& writer, TransportListener& listener);

 private:
  bool try_grant(ShmConnection& writer);
  void end_epoch(TransportListener& listener);

  Segment& segment_;
  InboxReader& inbox_;
  std::vector<ShmConnection*> granted_, open_;
  bool has_memory_ = true;
  // An epoch is a fixed number of frames in the inbox.
  Count epoch_ = 0;
  int epoch_frame_count_ = 0;
  int max_unserved_frame_count_ = 0;  // in this epoch, of a writer for which no ring was left
};

}  // namespace weft
