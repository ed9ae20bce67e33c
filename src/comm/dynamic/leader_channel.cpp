#include "comm/dynamic/leader_channel.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "message/exchange.hpp"
#include "message/wait.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace weft {
namespace {

// Exchanges the lengths, and then the bytes.
class LengthPrefixedChannel : public LeaderChannel {
 public:
  std::string exchange(std::string_view data) final {
    const Header local{magic, data.size()};
    Header remote{};
    transfer(std::as_bytes(std::span(&local, 1)), std::as_writable_bytes(std::span(&remote, 1)));
    if (remote.magic != magic || remote.size > max_size)
      fail(ErrorClass::port, "the other side does not speak the protocol of this release of Weft");
    std::string received(remote.size, '\0');
    transfer(std::as_bytes(std::span(data)), std::as_writable_bytes(std::span(received)));
    return received;
  }

 private:
  struct Header {
    std::uint64_t magic, size;
  };
  static constexpr std::uint64_t magic = 0x04'00'00'00'74'66'65'57;  // "Weft", and the protocol's version
  static constexpr std::uint64_t max_size = 1 << 30;

  virtual void transfer(std::span<const Byte> outgoing, std::span<Byte> incoming) = 0;
};

class MessageChannel final : public LengthPrefixedChannel {
 public:
  MessageChannel(const SendAddress& destination, const ReceiveSpec& source)
      : context_(source.context), peer_(destination.peer), destination_(destination), source_(source) {}

 private:
  void transfer(std::span<const Byte> outgoing, std::span<Byte> incoming) override {
    Exchange{destination_, Buffer::bytes(outgoing.data(), std::ssize(outgoing)), source_,
             Buffer::bytes(incoming.data(), std::ssize(incoming))}
        .run(context_->get_progress());
  }

  Ref<Context> context_;
  Ref<Peer> peer_;
  SendAddress destination_;
  ReceiveSpec source_;
};

class SocketChannel final : public LengthPrefixedChannel {
 public:
  SocketChannel(ProgressContext& progress, UniqueFd socket)
      : progress_(progress), socket_(std::move(socket)) {}

 private:
  // Both directions proceed at once, or two large writes would wait for each other.
  void transfer(std::span<const Byte> outgoing, std::span<Byte> incoming) override {
    while (!outgoing.empty() || !incoming.empty()) {
      const int events = (outgoing.empty() ? 0 : POLLOUT) | (incoming.empty() ? 0 : POLLIN);
      wait_for_descriptor(progress_, socket_.get(), static_cast<short>(events),
                          "the process at the other end of a socket");
      if (!outgoing.empty())
        advance(outgoing,
                ::send(socket_.get(), outgoing.data(), outgoing.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
      if (!incoming.empty())
        advance(incoming, recv(socket_.get(), incoming.data(), incoming.size(), MSG_DONTWAIT));
    }
  }

  template <class Span>
  static void advance(Span& remaining, ssize_t byte_count) {
    if (byte_count > 0) {
      remaining = remaining.subspan(byte_count);
    } else if (byte_count == 0 || (errno != EAGAIN && errno != EINTR)) {
      fail(ErrorClass::port, "the connection ended during the handshake: {}",
           byte_count == 0 ? "the other side closed it" : std::strerror(errno));
    }
  }

  ProgressContext& progress_;
  UniqueFd socket_;
};

}  // namespace

Ref<LeaderChannel> open_leader_channel(const Channel& channel, int rank, int tag, Subcontext subcontext) {
  return make<MessageChannel>(channel.to(rank, tag, subcontext), channel.from(rank, tag, subcontext));
}

Ref<LeaderChannel> open_leader_channel(ProgressContext& progress, UniqueFd socket) {
  return make<SocketChannel>(progress, std::move(socket));
}

Channel create_direct_channel(ProgressContext& progress, Ref<const Group> group, int rank) {
  Context& context = progress.get_direct_context();
  return {&context, std::move(group), {context.get_id()}, rank};
}

int hash_to_tag(std::string_view name) { return static_cast<int>(XXH64(name.data(), name.size(), 0) >> 33); }

bool is_descriptor_ready(int descriptor, short events) {
  pollfd watched{descriptor, events, 0};
  return poll(&watched, 1, 0) > 0;
}

void wait_for_descriptor(ProgressContext& progress, int descriptor, short events, const char* description) {
  const pollfd watched{descriptor, events, 0};
  bool is_ready = is_descriptor_ready(descriptor, events);
  if (is_ready) return;
  progress_until(
      progress, [&] { return is_ready = is_ready || is_descriptor_ready(descriptor, events); },
      [&] { return description; }, {&watched, 1});
}

}  // namespace weft
