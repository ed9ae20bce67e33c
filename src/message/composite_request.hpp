// A request that is done when all its parts are.
#pragma once

#include <vector>

#include "message/request.hpp"

namespace weft {

// It has the status of its last part, and the first error of any.
class CompositeRequest : public Request, private Task {
 public:
  using Request::Request;
  ~CompositeRequest() override { clear(); }

  void cancel() override;
  WaitReason describe() const override;

 protected:
  void add(Ref<Request> part) {
    part->watcher = this;
    parts_.push_back(std::move(part));
  }
  void clear();
  const Error* find_first_error() const;

  void begin() override;  // starts the parts in order
  virtual void finish();

 private:
  bool run() override;
  void on_task_error(const Error& error) override { complete_with(error); }
  const Request* find_first_pending() const;

  std::vector<Ref<Request>> parts_;
};

}  // namespace weft
