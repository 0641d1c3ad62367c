#include "parquet/thrift_reader.h"

namespace ebbcache::parquet {

void ThriftReader::SkipOther(ThriftType type, int depth) {
  if (depth == kMaxDepth) Fail("its values are nested too deeply", ErrorCode::kUnsupported);
  switch (type) {
    case ThriftType::kTrue:
    case ThriftType::kFalse:
      break;
    case ThriftType::kByte:
      Advance(1);
      break;
    case ThriftType::kDouble:
      Advance(8);
      break;
    case ThriftType::kUuid:
      Advance(16);
      break;
    case ThriftType::kList:
    case ThriftType::kSet: {
      const auto [element, count] = ListHeader();
      for (std::size_t i = 0; i < count && ok(); ++i) SkipElement(element, depth + 1);
      break;
    }
    case ThriftType::kMap: {
      const std::size_t count = Count(Varint());
      const std::uint8_t types = count == 0 ? 0 : Byte();
      for (std::size_t i = 0; i < count && ok(); ++i) {
        SkipElement(static_cast<ThriftType>(types >> 4U), depth + 1);
        SkipElement(static_cast<ThriftType>(types & 15U), depth + 1);
      }
      break;
    }
    case ThriftType::kStruct:
      Struct([&](std::uint64_t, ThriftType field) { Skip(field, depth + 1); });
      break;
    default:
      Fail("a value has an unknown type");
  }
}

}  // namespace ebbcache::parquet
