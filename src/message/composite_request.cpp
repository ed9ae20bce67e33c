#include "message/composite_request.hpp"

namespace weft {

void CompositeRequest::clear() {
  for (const Ref<Request>& part : parts_) part->watcher = nullptr;
  parts_.clear();
}

void CompositeRequest::begin() {
  for (const Ref<Request>& part : parts_) part->start();
  run();
}

void CompositeRequest::cancel() {
  reopen();
  for (const Ref<Request>& part : parts_) part->cancel();
  run();
}

const Request* CompositeRequest::find_first_pending() const {
  for (const Ref<Request>& part : parts_) {
    if (!part->is_done()) return part.get();
  }
  return nullptr;
}

bool CompositeRequest::run() {
  if (is_done() || find_first_pending() != nullptr) return false;
  unschedule();
  finish();
  return true;
}

void CompositeRequest::finish() {
  if (!parts_.empty()) status_ = parts_.back()->get_status();
  for (const Ref<Request>& part : parts_) status_.cancelled |= part->get_status().cancelled;
  const Error* error = find_first_error();
  error != nullptr ? complete_with(*error) : complete();
}

const Error* CompositeRequest::find_first_error() const {
  for (const Ref<Request>& part : parts_) {
    if (part->get_error() != nullptr) return part->get_error();
  }
  return nullptr;
}

WaitReason CompositeRequest::describe() const {
  const Request* part = find_first_pending();
  return part != nullptr ? part->describe() : "nothing";
}

}  // namespace weft
