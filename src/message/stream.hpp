// Data that may span several frames, on the sender's side and on the receiver's.
#pragma once

#include <span>

#include "base/list.hpp"
#include "datatype/cursor.hpp"
#include "transport/frame.hpp"

namespace weft {

// The first frame has the given header, and the others are continuations.
class SendStream : public ListNode<SendStream> {
 public:
  Frame frame;
  std::span<const Byte> prefix;  // precedes the data in the first frame
  Cursor data;
  Count remaining_size = 0;
  bool is_single_frame = false;  // remaining_size is then at most max_unsplit_payload or one chunk

  // If the receiver is stalled, the connection may copy the remaining data and complete the stream.
  bool may_buffer = false;

  // Delays on_complete() until the data has left this process, and not only the cursor.
  bool needs_local_completion = false;
  bool may_send_in_place = false;  // with that: contiguous data may be read until then
  Count posted_count = 0;

  // For the first frame of a message that has waited in the backlog, if its receiver has since run out of
  // budget. The stream may turn into an RTS without data.
  virtual void defer_data() {}

  // The connection calls one of these two, and has no reference to the stream afterwards. A stream to a peer
  // that has finalized completes without being sent.
  virtual void on_complete() = 0;
  virtual void on_send_failure(const Error& error) = 0;

 protected:
  ~SendStream() = default;
};

// A frame handler sets PeerConnection::receive_stream to one if continuations will follow.
class ReceiveStream {
 public:
  // Returns true when the stream has ended, after which the connection has no reference to it.
  virtual bool consume(const Byte* payload, Count length) = 0;
  // The rest of the stream will not come.
  virtual void on_receive_failure(const Error& error) = 0;

 protected:
  ~ReceiveStream() = default;
};

}  // namespace weft
