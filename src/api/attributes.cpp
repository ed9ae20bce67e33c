#include "api/attributes.hpp"

#include <sys/sysinfo.h>

#include <climits>

#include "api/type_handle.hpp"
#include "base/check.hpp"
#include "comm/communicator.hpp"

namespace weft::api {
namespace {

void Comm_create_keyval(MPI_Comm_copy_attr_function* copy, MPI_Comm_delete_attr_function* destroy,
                        int& keyval, void* extra_state) {
  create_keyval<Communicator>(copy, destroy, keyval, extra_state);
}
void Comm_free_keyval(int& keyval) { free_keyval<Communicator>(keyval); }

void Type_create_keyval(MPI_Type_copy_attr_function* copy, MPI_Type_delete_attr_function* destroy,
                        int& keyval, void* extra_state) {
  create_keyval<TypeHandle>(copy, destroy, keyval, extra_state);
}
void Type_free_keyval(int& keyval) { free_keyval<TypeHandle>(keyval); }

// Returns 0 if the attribute is unset.
int get_universe_size(const Job& job) {
  int size = job.get_launcher().get_universe_size();
  if (size == 0 && abi::behaviour.has_default_universe_size) size = get_nprocs();
  return size > 0 ? std::max(size, job.size()) : 0;
}

}  // namespace

UserKeyval::UserKeyval(Kind owner_kind)
    : owner_kind_(owner_kind), number_(static_cast<int>(keyvals_->insert(this))) {}

UserKeyval::~UserKeyval() { keyvals_->erase(number_); }

void UserKeyval::reject(Kind owner_kind, int keyval) {
  if (keyval == MPI_KEYVAL_INVALID) fail(ErrorClass::keyval, "keyval is MPI_KEYVAL_INVALID");
  if (const UserKeyval* found = keyvals_->find(keyval))
    fail(ErrorClass::keyval, "keyval is for a {}, not for a {}", get_kind_name(found->owner_kind_),
         get_kind_name(owner_kind));
  fail(ErrorClass::keyval, "keyval is {:#x}, which is predefined, has been freed, or was never made",
       static_cast<Id>(keyval));
}

void UserKeyval::free(Kind owner_kind, int& keyval) {
  const UserKeyval* existing = keyvals_->find(keyval);
  if (has_kind(keyval, Kind::keyval) && (existing == nullptr || existing->is_freed_)) {
    report_tolerated("{}: keyval is {:#x}, which has already been freed", get_progress().call_name,
                     static_cast<Id>(keyval));
  } else {
    UserKeyval& found = find(owner_kind, keyval);
    found.is_freed_ = true;
    found.release();
  }
  keyval = MPI_KEYVAL_INVALID;
}

std::optional<AttributeView> find_predefined_attribute(const Communicator&, int keyval) {
  static constexpr int tag_ub = INT_MAX, host = MPI_PROC_NULL, io = MPI_ANY_SOURCE;
  const Job& job = get_progress().get_job();
  switch (keyval) {
    case MPI_TAG_UB: return AttributeView::from(tag_ub);
    case MPI_HOST: return AttributeView::from(host);
    case MPI_IO: return AttributeView::from(io);
    case MPI_WTIME_IS_GLOBAL: {
      static const int global = job.get_segment().get_ranks() == job.size() ? 1 : 0;
      return AttributeView::from(global);
    }
    case MPI_APPNUM: return AttributeView::from(job.get_identity().application_index);
    case MPI_UNIVERSE_SIZE: {
      static const int size = get_universe_size(job);
      return size > 0 ? AttributeView::from(size) : AttributeView::create_unset();
    }
    case MPIX_FT: {
      static const int is_enabled = job.is_fault_tolerant() ? 1 : 0;
      return AttributeView::from(is_enabled);
    }
    case MPI_LASTUSEDCODE: return AttributeView::from(get_last_used_class());
    default: return std::nullopt;
  }
}

}  // namespace weft::api

#include "entries/attributes.inc"
