// Attribute calls for any owner T that has `attributes`: Communicator, TypeHandle or Window.
// A table's row can name set_attr, get_attr and delete_attr as its body.
#pragma once

#include <optional>

#include "api/entry.hpp"
#include "comm/attributes.hpp"

namespace weft::api {

// Truncates `name` to MPI_MAX_OBJECT_NAME, and removes trailing spaces.
inline std::string_view truncate_object_name(std::string_view name) {
  name = name.substr(0, MPI_MAX_OBJECT_NAME - 1);
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

// A value as C reads it: the pointer itself, or the address of the stored int or MPI_Aint.
struct AttributeView {
  AttributeValue::Form form;
  const void* pointer;

  // For a predefined attribute that has no value.
  static AttributeView create_unset() { return {AttributeValue::Form::integer, nullptr}; }
  bool is_unset() const { return form == AttributeValue::Form::integer && pointer == nullptr; }

  static AttributeView from(const int& value) { return {AttributeValue::Form::integer, &value}; }
  static AttributeView from(const AttributeValue& value) {
    if (value.form == AttributeValue::Form::pointer) return {value.form, reinterpret_cast<void*>(value.bits)};
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an int is read from the start of the bits");
    return {value.form, &value.bits};
  }
};

// Returns nullopt unless `keyval` is predefined for this kind of object. Each kind's chapter defines its own.
std::optional<AttributeView> find_predefined_attribute(const Communicator& comm, int keyval);
std::optional<AttributeView> find_predefined_attribute(const Window& win, int keyval);
inline std::optional<AttributeView> find_predefined_attribute(const TypeHandle&, int) { return std::nullopt; }

// Each language derives from this to call its own kind of callback. A key's number stays valid after it is
// freed, for as long as attributes have it.
class UserKeyval : public Keyval {
 public:
  ~UserKeyval() override;

  static UserKeyval& find(Kind owner_kind, int keyval) {
    UserKeyval* found = keyvals_->find(keyval);
    if (found == nullptr || found->owner_kind_ != owner_kind) [[unlikely]]
      reject(owner_kind, keyval);
    return *found;
  }
  static void free(Kind owner_kind, int& keyval);

  // Returns the keyval, which holds a reference until the user frees it.
  int share_number() {
    retain();
    return number_;
  }

 protected:
  explicit UserKeyval(Kind owner_kind);
  int get_number() const { return number_; }

 private:
  [[noreturn, gnu::cold]] static void reject(Kind owner_kind, int keyval);

  // Unlike a handle, an entry does not keep its object alive.
  static inline NoDestructor<
      IdTable<UserKeyval, Id, id_bits, first_user_id | static_cast<Id>(Kind::keyval) << id_bits>>
      keyvals_;

  Kind owner_kind_;
  int number_;
  bool is_freed_ = false;
};

template <class T>
class CKeyval final : public UserKeyval {
 public:
  using Copy = int(Handle<T>, int, void*, void*, void*, int*);
  using Delete = int(Handle<T>, int, void*, void*);

  CKeyval(Copy* copy, Delete* destroy, void* extra_state)
      : UserKeyval(HandleTraits<T>::kind), copy_(copy), delete_(destroy), extra_state_(extra_state) {}

  bool copy(const Object& owner, AttributeValue& value) override {
    if (copy_ == nullptr) return false;
    // In the standard ABI the DUP functions are a number, and not code.
    if (reinterpret_cast<void*>(copy_) == reinterpret_cast<void*>(MPI_COMM_DUP_FN)) return true;
    const Handle<T> handle = get_handle<T>(owner);
    void* copied = nullptr;
    int flag = 0;
    call_user([&] { return copy_(handle, get_number(), extra_state_, to_c_pointer(value), &copied, &flag); });
    if (copied != to_c_pointer(value)) value = {reinterpret_cast<std::intptr_t>(copied)};
    return flag != 0;
  }

  void destroy(const Object& owner, AttributeValue value) override {
    const Handle<T> handle = get_handle<T>(owner);
    if (delete_ != nullptr)
      call_user([&] { return delete_(handle, get_number(), to_c_pointer(value), extra_state_); });
  }

 private:
  static void* to_c_pointer(const AttributeValue& value) {
    return const_cast<void*>(AttributeView::from(value).pointer);
  }

  Copy* copy_;
  Delete* delete_;
  void* extra_state_;
};

template <class T>
void create_keyval(typename CKeyval<T>::Copy* copy, typename CKeyval<T>::Delete* destroy, int& keyval,
                   void* extra_state) {
  keyval = make<CKeyval<T>>(copy, destroy, extra_state)->share_number();
}

template <class T>
void free_keyval(int& keyval) {
  UserKeyval::free(HandleTraits<T>::kind, keyval);
}

template <class T>
void set_attribute(T& owner, int keyval, AttributeValue value) {
  owner.attributes.set(owner, UserKeyval::find(HandleTraits<T>::kind, keyval), value);
}

template <class T>
[[gnu::always_inline]] inline std::optional<AttributeView> find_attribute(const T& owner, int keyval) {
  if (static_cast<Id>(keyval) < first_user_id) {
    if (const auto predefined = find_predefined_attribute(owner, keyval)) {
      if (predefined->is_unset()) return std::nullopt;
      return AttributeView{predefined->form, predefined->pointer};
    }
  }
  const AttributeValue* value = owner.attributes.find(UserKeyval::find(HandleTraits<T>::kind, keyval));
  return value != nullptr ? std::optional(AttributeView::from(*value)) : std::nullopt;
}

template <class T>
void set_attr(T& owner, int keyval, void* attribute_val) {
  set_attribute(owner, keyval, {reinterpret_cast<std::intptr_t>(attribute_val)});
}

template <class T>
void get_attr(const T& owner, int keyval, void* attribute_val, int& flag) {
  require_non_null(attribute_val, "attribute_val");
  const std::optional<AttributeView> found = find_attribute(owner, keyval);
  flag = found ? 1 : 0;
  if (found) *static_cast<const void**>(attribute_val) = found->pointer;
}

template <class T>
void delete_attr(T& owner, int keyval) {
  owner.attributes.erase(owner, UserKeyval::find(HandleTraits<T>::kind, keyval));
}

// Copies the attributes and returns the duplicate's handle. If a copy callback fails, the copies are deleted.
template <class T>
void return_with_attributes(HandleSlot<T> slot, T& duplicate, const T& original) {
  const Ref<const T> keep_alive = &original;
  slot.set(&duplicate);
  try {
    original.attributes.copy_to(original, duplicate.attributes);
  } catch (...) {
    duplicate.attributes.clear(duplicate);
    slot.release(duplicate);
    throw;
  }
}

}  // namespace weft::api
