#include "collective/argument_check.hpp"

#include <climits>

#include "message/composite_request.hpp"
#include "message/receive.hpp"
#include "message/send.hpp"

namespace weft {
namespace {

constexpr int argument_check_tag = INT_MIN;

bool has_varying_sizes(std::string_view call_name) {
  for (const std::string_view suffix : {"_c", "_init"}) {
    if (call_name.ends_with(suffix)) call_name.remove_suffix(suffix.size());
  }
  return call_name.ends_with('v') || call_name.ends_with('w') ||
         call_name.find("eighbor") != std::string_view::npos;
}

}  // namespace

class ArgumentCheck::Comparison final : public CompositeRequest {
 public:
  Comparison(const ArgumentCheck& local, const CollectiveComm& comm)
      : CompositeRequest(comm.get_progress()),
        local_(local),
        remote_(local),
        rank_(comm.get_rank()),
        previous_rank_((rank_ + comm.size() - 1) % comm.size()),
        comm_name_(comm.get_context().get_name()) {
    add(make<Receive>(comm.from(previous_rank_, argument_check_tag, Subcontext::setup), Buffer::of(remote_)));
  }

  WaitReason describe() const override {
    return {"waiting for", previous_rank_, " to call it too on " + comm_name_};
  }

 private:
  // If the previous rank is lost, the collective itself reports that.
  void finish() override {
    if (find_first_error() != nullptr || local_.matches(remote_)) return complete();
    abort_job(1,
              format_text("Weft: a collective on {} does not match:\n  rank {} calls {}\n  rank {} calls {}",
                          comm_name_, previous_rank_, remote_.to_string(), rank_, local_.to_string()));
  }

  ArgumentCheck local_, remote_;
  int rank_, previous_rank_;
  std::string comm_name_;
};

ArgumentCheck::ArgumentCheck(std::string_view call_name) : has_varying_sizes_(has_varying_sizes(call_name)) {
  if (call_name.ends_with("_c")) call_name.remove_suffix(2);
  call_name.copy(call_name_, sizeof call_name_ - 1);
}

// The first nonempty buffer has the same size on every rank.
void ArgumentCheck::add(const Buffer& data) {
  if (has_varying_sizes_ || size_ > 0 || data.size() == 0) return;
  size_ = data.size();
  signature_ = Signature::compute(data.get_type(), size_);
}

void ArgumentCheck::add(const BlockList& blocks) {
  if (blocks.is_regular()) add(blocks.front());
}

void ArgumentCheck::add(const Reduction& reduction) {
  operation_ = static_cast<int>(reduction.get_operation().get_operator());
}

bool ArgumentCheck::matches(const ArgumentCheck& other) const {
  return std::string_view(call_name_) == other.call_name_ && root_ == other.root_ &&
         operation_ == other.operation_ && size_ == other.size_ && signature_.matches(other.signature_);
}

std::string ArgumentCheck::to_string() const {
  std::string text = call_name_;
  if (root_ >= 0) text += format_text(", root {}", root_);
  if (operation_ >= 0) text += format_text(", {}", get_operator_name(static_cast<Operator>(operation_)));
  if (size_ > 0) return text + format_text(", {} bytes ({})", size_, signature_.get_summary());
  return has_varying_sizes_ ? text : text + ", no data";
}

void ArgumentCheck::compare(const CollectiveComm& comm, bool is_blocking) const {
  post_message(comm.to((comm.get_rank() + 1) % comm.size(), argument_check_tag, Subcontext::setup),
               std::as_bytes(std::span(this, 1)));
  const Ref<Request> comparison = make<Comparison>(*this, comm);
  comparison->start();
  is_blocking ? comparison->wait() : comparison->detach();
}

}  // namespace weft
