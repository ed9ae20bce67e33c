#include "message/signatures.hpp"

namespace weft {

void post_signature(Peer& receiver, const Signature& signature) {
  receiver.connection.post(Frame::create(FrameKind::signature), std::as_bytes(std::span(&signature, 1)));
}

void on_signature(Peer& sender, const Frame& frame, const Byte* payload) {
  Signature& signature = sender.protocol.signatures[sender.protocol.messages_received];
  copy_bytes(&signature, payload, std::min<Count>(frame.length, sizeof signature));
}

std::optional<Error> compare_signature(const MessageHeader& header, const Datatype& type, Count capacity) {
  const auto sent = header.sender->protocol.signatures.extract(header.sequence);
  if (!sent || header.envelope.size > capacity) return std::nullopt;  // which is reported as truncation
  const Signature expected = Signature::compute(type, header.envelope.size);
  if (expected.matches(sent.mapped())) return std::nullopt;
  return Error(ErrorClass::type, format_text("rank {} sent {} with tag {}, which this rank receives as {}",
                                             header.envelope.source, sent.mapped().get_summary(),
                                             header.envelope.tag, expected.get_summary()));
}

}  // namespace weft
