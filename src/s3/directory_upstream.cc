// The calls on a directory origin other than reading an object.
#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/check.h"
#include "base/text.h"
#include "s3/directory.h"
#include "s3/errors.h"
#include "s3/http.h"
#include "s3/list_objects.h"
#include "s3/stepper.h"
#include "s3/xml.h"

namespace ebbcache::s3 {
namespace {

// The names in a folder, unsorted. A folder's name, or that of a link to one, ends with '/', so
// that names sort as keys do. A folder that has gone is empty.
Result<std::vector<std::string>> ReadFolder(const Directory& directory, const std::string& path) {
  std::vector<std::string> names;
  const Result<UniqueFd> folder = directory.OpenPath(path, O_RDONLY | O_DIRECTORY);
  if (!folder && folder.error().code == ErrorCode::kNotFound) return names;
  if (!folder) return folder.error().In("cannot list " + Quoted(path));
  alignas(dirent64) std::array<char, 8_KiB> buffer;
  while (const ssize_t size = getdents64(folder->get(), buffer.data(), buffer.size())) {
    if (size < 0) return SystemError("cannot list " + Quoted(path), errno);
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      at += entry->d_reclen;
      const std::string name = entry->d_name;
      if (name == "." || name == "..") continue;
      bool is_folder = entry->d_type == DT_DIR;
      if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) {
        const Result<struct stat> target = directory.StatPath(path + name);
        is_folder = target && S_ISDIR(target->st_mode);
      }
      names.push_back(is_folder ? name + "/" : name);
    }
  }
  return names;
}

// Offers a page the files of a bucket, in key order, entering only the folders that it needs.
class FolderWalk {
 public:
  FolderWalk(const Directory& directory, const std::string& bucket, PageBuilder& page)
      : directory_(directory), bucket_(bucket + "/"), page_(page) {}

  // `start` is empty, or ends with '/'.
  Result<void> Visit(const std::string& start) {
    const Result<struct stat> folder = directory_.StatPath(bucket_ + start);
    if (!folder)
      return folder.error().code == ErrorCode::kNotFound ? Result<void>() : folder.error();
    const std::pair identity(folder->st_dev, folder->st_ino);
    if (std::ranges::find(ancestors_, identity) != ancestors_.end()) return {};  // Links can loop.

    Result<std::vector<std::string>> keys = ReadFolder(directory_, bucket_ + start);
    EBB_TRY(keys);
    for (std::string& key : *keys) key.insert(0, start);
    std::erase_if(*keys, [&](const std::string& key) { return !IsWanted(key); });
    // A heap, since a page needs few of a large folder's names.
    std::ranges::make_heap(*keys, std::greater());
    ancestors_.push_back(identity);
    for (; !keys->empty() && !page_.full(); keys->pop_back()) {
      std::ranges::pop_heap(*keys, std::greater());
      const std::string& key = keys->back();
      if (IsWanted(key)) EBB_TRY(key.ends_with('/') ? Visit(key) : Offer(key));
    }
    ancestors_.pop_back();
    return {};
  }

 private:
  bool IsWanted(const std::string& key) const {
    return key.size() <= kMaxKeyBytes &&
           (key.ends_with('/') ? page_.WantsUnder(key) : page_.Wants(key));
  }

  Result<void> Offer(const std::string& key) {
    const Result<struct stat> file = directory_.StatPath(bucket_ + key);
    if (!file && file.error().code != ErrorCode::kNotFound) return file.error();
    if (file && S_ISREG(file->st_mode)) {
      page_.Offer(
          {key, static_cast<std::uint64_t>(file->st_size), FileEtag(*file), FileDate(*file)});
    }
    return {};
  }

  const Directory& directory_;
  const std::string bucket_;
  PageBuilder& page_;
  std::vector<std::pair<dev_t, ino_t>> ancestors_;
};

Result<std::string> ListFolders(const Directory& directory) {
  Result<std::vector<std::string>> names = ReadFolder(directory, "./");
  EBB_TRY(names);
  std::erase_if(*names, [](const std::string& name) { return !name.ends_with('/'); });
  for (std::string& name : *names) name.pop_back();
  std::ranges::sort(*names);
  std::string out(kXmlDeclaration);
  out += "<ListAllMyBucketsResult><Owner><ID>ebbcache</ID></Owner><Buckets>";
  for (const std::string& name : *names) {
    const Result<struct stat> folder = directory.StatBucket(name);
    if (!folder) continue;
    out += "<Bucket>";
    AppendElement(out, "Name", name);
    AppendElement(out, "CreationDate", FormatIsoDate(FileDate(*folder)));
    out += "</Bucket>";
  }
  return out + "</Buckets></ListAllMyBucketsResult>";
}

// The body of a 200 reply.
Result<std::string> AnswerFromDirectory(const Directory& directory, const ForwardRequest& request) {
  if (request.method != "GET" && request.method != "HEAD") {
    return S3Error(405, "MethodNotAllowed", "The origin is a directory, and is read-only.");
  }
  if (request.bucket.empty()) return ListFolders(directory);
  EBB_TRY(directory.StatBucket(request.bucket));
  if (request.key.empty()) {
    if (request.method == "HEAD") return "";
    if (FindParameter(request.query, "location")) {
      return std::string(kXmlDeclaration) + "<LocationConstraint></LocationConstraint>";
    }
    if (FindParameter(request.query, "versioning")) {
      return std::string(kXmlDeclaration) + "<VersioningConfiguration></VersioningConfiguration>";
    }
    if (IsListObjects(request.query)) {
      Result<PageBuilder> page = PageBuilder::Open(request.bucket, request.query);
      EBB_TRY(page);
      EBB_TRY(FolderWalk(directory, request.bucket, *page).Visit(""));
      return page->Xml();
    }
  }
  return S3Error(501, "NotImplemented",
                 "The origin is a directory, which can only be listed and read.");
}

class DirectoryCall final : public SteppedTransfer {
 public:
  DirectoryCall(std::shared_ptr<const Directory> directory, ForwardRequest request,
                std::shared_ptr<ReplyHandler> handler)
      : directory_(std::move(directory)),
        request_(std::move(request)),
        handler_(std::move(handler)) {}

 private:
  Result<bool> Step() override {
    if (!body_.empty()) {
      Deliver([&] { return handler_->OnData(AsBytes(body_)); });
      return true;
    }
    Result<std::string> answer = AnswerFromDirectory(*directory_, request_);
    const int status = answer ? 200 : StatusOf(answer.error());
    if (request_.method != "HEAD") body_ = answer ? std::move(*answer) : ErrorXml(answer.error());
    const ReplyHead head{
        status,
        {{"content-type", "application/xml"}, {"x-amz-bucket-region", "us-east-1"}},
        body_.size()};
    Deliver([&] { return handler_->OnReply(head); });
    return body_.empty();
  }

  void OnEnd(const Result<void>& outcome) override { std::exchange(handler_, {})->OnEnd(outcome); }

  const std::shared_ptr<const Directory> directory_;
  const ForwardRequest request_;
  std::shared_ptr<ReplyHandler> handler_;
  std::string body_;
};

class DirectoryUpstream final : public Upstream {
 public:
  explicit DirectoryUpstream(std::shared_ptr<const Directory> directory)
      : directory_(std::move(directory)) {}

  std::shared_ptr<Exchange> Forward(ForwardRequest request,
                                    std::shared_ptr<ReplyHandler> handler) override {
    counts_.Count(request);
    auto call = std::make_shared<DirectoryCall>(directory_, std::move(request), std::move(handler));
    stepper_->Start(call);
    return call;
  }

  UpstreamStats Stats() const override { return counts_.Stats(); }
  Result<void> Check() override { return {}; }

 private:
  const std::shared_ptr<const Directory> directory_;
  ForwardCounts counts_;
  const std::shared_ptr<Stepper> stepper_ = Stepper::Make(4);
};

}  // namespace

std::shared_ptr<Upstream> MakeDirectoryUpstream(std::shared_ptr<const Directory> directory) {
  return std::make_shared<DirectoryUpstream>(std::move(directory));
}

}  // namespace ebbcache::s3
