// Thrift's compact protocol, as much of it as a Parquet footer needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "ebbcache/result.h"

namespace ebbcache::parquet {

enum class ThriftType : std::uint8_t {
  kStop,
  kTrue,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
  kUuid,
};

// Allocates nothing, and every step consumes a byte, so its time is linear in its input. The first
// failure is kept and ends the input: later reads give zeros, and every struct stops at once.
class ThriftReader {
 public:
  static constexpr int kMaxDepth = 32;  // Of values that are skipped. Parquet's own reach 4.

  explicit ThriftReader(std::span<const std::byte> bytes)
      : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool ok() const { return failure_ == nullptr; }
  Error error() const { return {code_, failure_}; }

  // `why` must be a literal.
  void Fail(const char* why, ErrorCode code = ErrorCode::kCorrupt) {
    if (ok()) {
      failure_ = why;
      code_ = code;
    }
    next_ = end_;
  }

  // Calls `field(id, type)` for each field of a struct. It must read the value, or skip it.
  template <typename Field>
  void Struct(Field field) {
    std::uint64_t id = 0;
    while (const std::uint8_t header = Byte()) {
      id = header >> 4U != 0 ? id + (header >> 4U) : Varint() >> 1U;
      field(id, static_cast<ThriftType>(header & 15U));
    }
  }

  // Begins a list of structs, and returns their number, which is at most the bytes that are left.
  std::size_t StructList(ThriftType type) {
    Expect(type == ThriftType::kList);
    const auto [element, count] = ListHeader();
    Expect(count == 0 || element == ThriftType::kStruct);
    return ok() ? count : 0;
  }

  std::int64_t Integer(ThriftType type) {
    Expect(IsInteger(type));
    const std::uint64_t zigzag = Varint();
    return static_cast<std::int64_t>((zigzag >> 1U) ^ (0 - (zigzag & 1U)));
  }

  std::string_view String(ThriftType type) {
    Expect(type == ThriftType::kBinary);
    const std::size_t size = Count(Varint());
    const std::string_view text(reinterpret_cast<const char*>(next_), size);
    next_ += size;
    return text;
  }

  void Skip(ThriftType type, int depth = 0) {
    if (IsInteger(type)) {
      Varint();
    } else if (type == ThriftType::kBinary) {
      Advance(Varint());
    } else {
      SkipOther(type, depth);
    }
  }

  void Expect(bool right_type) {
    if (!right_type) Fail("a field has the wrong type");
  }

 private:
  struct List {
    ThriftType element;
    std::size_t count;
  };

  static bool IsInteger(ThriftType type) {
    return type >= ThriftType::kI16 && type <= ThriftType::kI64;
  }

  std::uint8_t Byte() {
    if (next_ != end_) [[likely]] {
      return static_cast<std::uint8_t>(*next_++);
    }
    Fail("it ends too soon");
    return 0;
  }

  std::uint64_t Varint() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t byte = Byte();
      value |= (byte & 127U) << shift;
      if (byte < 128) return value;
    }
    Fail("a number is too long");
    return 0;
  }

  // `count`, if that many bytes are left.
  std::size_t Count(std::uint64_t count) {
    if (count <= static_cast<std::uint64_t>(end_ - next_)) return count;
    Fail("a length passes its end");
    return 0;
  }

  void Advance(std::uint64_t bytes) {
    const std::size_t count = Count(bytes);
    next_ += count;
  }

  List ListHeader() {
    const std::uint8_t header = Byte();
    return {static_cast<ThriftType>(header & 15U),
            Count(header >> 4U == 15 ? Varint() : header >> 4U)};
  }

  // A boolean field's value is in its header, but a boolean element takes a byte.
  void SkipElement(ThriftType type, int depth) {
    Skip(type == ThriftType::kTrue || type == ThriftType::kFalse ? ThriftType::kByte : type, depth);
  }

  void SkipOther(ThriftType type, int depth);

  const std::byte* next_;
  const std::byte* end_;
  const char* failure_ = nullptr;
  ErrorCode code_ = ErrorCode::kCorrupt;
};

}  // namespace ebbcache::parquet
