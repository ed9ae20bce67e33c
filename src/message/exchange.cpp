#include "message/exchange.hpp"

#include "message/composite_request.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"

namespace weft {
namespace {

class ExchangeRequest final : public CompositeRequest {
 public:
  ExchangeRequest(ProgressContext& progress, const Exchange& sides, bool in_place)
      : CompositeRequest(progress) {
    if (sides.destination) {
      send_ = progress.make<Send>(*sides.destination, sides.outgoing,
                                  in_place ? SendMode::copying : SendMode::standard);
      add(send_);
    }
    if (sides.source) {
      add(progress.make<Receive>(*sides.source, sides.incoming));
    } else {
      add(progress.make<InstantRequest>(progress, from_no_process));
    }
  }

 private:
  void begin() override try { CompositeRequest::begin(); } catch (...) {
    if (send_) send_->detach();  // its connection still refers to it, if it was the receive that threw
    throw;
  }

  Ref<Request> send_;  // starts first, so that it has its data before the receive overwrites that
};

}  // namespace

Ref<Request> Exchange::create_request(ProgressContext& progress, bool in_place) const {
  return progress.make<ExchangeRequest>(progress, *this, in_place);
}

}  // namespace weft
