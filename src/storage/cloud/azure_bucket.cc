#include <azure/identity/client_secret_credential.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs.hpp>
#include <chrono>
#include <mutex>

#include "base/format.h"
#include "base/text.h"
#include "storage/cloud/azure_transport.h"
#include "storage/cloud/bucket.h"
#include "storage/cloud/settings.h"

namespace limno {
namespace {

namespace Blobs = Azure::Storage::Blobs;
namespace Credentials = Azure::Core::Credentials;
using Azure::Core::IO::MemoryBodyStream;
using TokenSource = std::shared_ptr<Credentials::TokenCredential>;

// The SDK's own default is newer than some regions and emulators know.
constexpr std::string_view kApiVersion = "2023-11-03";

class GivenToken final : public Credentials::TokenCredential {
 public:
  explicit GivenToken(std::string token)
      : TokenCredential("adls.token"), token_(std::move(token)) {}

  Credentials::AccessToken GetToken(const Credentials::TokenRequestContext& /*request*/,
                                    const Azure::Core::Context& /*context*/) const override {
    return {token_, std::chrono::system_clock::now() + std::chrono::hours(1)};
  }

 private:
  std::string token_;
};

// One for the process, since it keeps its tokens until they expire.
TokenSource default_chain(const std::string& certificates) {
  static std::mutex mutex;
  static auto* const chains = new std::map<std::string, TokenSource>();
  const std::scoped_lock lock(mutex);
  TokenSource& chain = (*chains)[certificates];
  if (!chain) {
    Credentials::TokenCredentialOptions options;
    options.Transport.Transport = azure_transport(certificates);
    chain = std::make_shared<Azure::Identity::DefaultAzureCredential>(options);
  }
  return chain;
}

TokenSource token_source(const AzureCredentials& given, const std::string& certificates) {
  if (!given.token.empty()) return std::make_shared<GivenToken>(given.token);
  if (given.client_secret.empty()) return default_chain(certificates);
  Azure::Identity::ClientSecretCredentialOptions options;
  options.Transport.Transport = azure_transport(certificates);
  return std::make_shared<Azure::Identity::ClientSecretCredential>(given.tenant_id, given.client_id,
                                                                   given.client_secret, options);
}

Blobs::BlobContainerClient connect(const AzureAccount& account, const std::string& certificates) {
  Blobs::BlobClientOptions options;
  options.ApiVersion = kApiVersion;
  options.Retry.MaxRetries = 0;
  options.Transport.Transport = azure_transport(certificates, account);
  const std::string url = account.endpoint + '/' + account.container;
  const AzureCredentials& given = account.credentials;
  if (!given.sas.empty()) return Blobs::BlobContainerClient(url + '?' + given.sas, options);
  if (given.is_anonymous) return Blobs::BlobContainerClient(url, options);
  if (given.account_key.empty()) {
    return Blobs::BlobContainerClient(url, token_source(given, certificates), options);
  }
  try {
    Azure::Core::Convert::Base64Decode(given.account_key);
  } catch (const std::runtime_error&) {
    throw wrong_credentials("account key", "it is not Base64");
  }
  using Key = Azure::Storage::StorageSharedKeyCredential;
  return Blobs::BlobContainerClient(url, std::make_shared<Key>(account.name, given.account_key),
                                    options);
}

// The transport has made Faults of what the service refused. This is for the SDK's own exceptions.
template <typename Call>
auto guarded(const Call& call) {
  try {
    return call();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const Credentials::AuthenticationException& error) {
    const std::string_view reason = error.what();
    throw Fault(Cause::denied, formatted("Azure gave no token for these credentials: {}",
                                         reason.substr(0, reason.find_first_of("\n?"))));
  } catch (const std::exception&) {
    // The request may have taken effect.
    throw Fault(Cause::transient, "the answer is not that of Azure's blob service");
  }
}

int64_t millis_of(const Azure::DateTime& time) {
  const auto since = static_cast<std::chrono::system_clock::time_point>(time).time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since).count();
}

// A hierarchical namespace shows its directories as empty blobs.
bool marks_directory(const Azure::Storage::Metadata& metadata) {
  const auto mark = metadata.find("hdi_isfolder");
  return mark != metadata.end() && equal_ignoring_case(mark->second, "true");
}

template <typename Details>
ObjectHead blob_head(const Details& details, int64_t size) {
  if (marks_directory(details.Metadata)) throw Fault(Cause::missing, "it is a directory");
  const auto token = details.Metadata.find(std::string(kWriteTokenName));
  return {.size = size,
          .modified_millis = millis_of(details.LastModified),
          .version = details.ETag.HasValue() ? details.ETag.ToString() : "",
          .token = token == details.Metadata.end() ? "" : token->second};
}

void add_blobs(const std::vector<Blobs::Models::BlobItem>& blobs, ListPage& page) {
  for (const Blobs::Models::BlobItem& blob : blobs) {
    if (marks_directory(blob.Details.Metadata)) {
      page.prefixes.push_back(blob.Name + '/');
    } else {
      page.objects.push_back({blob.Name, blob.BlobSize, millis_of(blob.Details.LastModified)});
    }
  }
}

MemoryBodyStream stream_of(std::string_view bytes) {
  return MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

class AzureBucket final : public Bucket {
 public:
  AzureBucket(const AzureAccount& account, const std::string& certificates)
      : custom_endpoint_(account.is_azures_own ? "" : account.endpoint),
        container_(connect(account, certificates)) {}

  BucketLimits limits() const override {
    return {.removals_per_request = 256, .parallel_parts = 4};
  }
  std::string custom_endpoint() const override { return custom_endpoint_; }

  ObjectHead head(const std::string& key) override {
    return guarded([&] {
      const Blobs::Models::BlobProperties properties = blob(key).GetProperties().Value;
      return blob_head(properties, properties.BlobSize);
    });
  }

  Fetched get(const std::string& key, std::optional<ByteRange> range) override {
    Blobs::DownloadBlobOptions options;
    // Azure cannot count from the end.
    if (range) options.Range = {std::max<int64_t>(range->offset, 0), range->length};
    return guarded([&] {
      const Blobs::Models::DownloadBlobResult result = blob(key).Download(options).Value;
      Fetched fetched{blob_head(result.Details, result.BlobSize), result.ContentRange.Offset,
                      std::string(result.BodyStream->Length(), '\0')};
      result.BodyStream->ReadToCount(reinterpret_cast<uint8_t*>(fetched.bytes.data()),
                                     fetched.bytes.size());
      return fetched;
    });
  }

  std::string put(const std::string& key, std::string_view bytes,
                  const PutOptions& options) override {
    Blobs::UploadBlockBlobOptions upload;
    if (!options.token.empty()) upload.Metadata[std::string(kWriteTokenName)] = options.token;
    if (options.expected == "") {
      upload.AccessConditions.IfNoneMatch = Azure::ETag::Any();
    } else if (options.expected) {
      upload.AccessConditions.IfMatch = Azure::ETag(*options.expected);
    }
    MemoryBodyStream body = stream_of(bytes);
    return guarded(
        [&]() -> std::string { return blob(key).Upload(body, upload).Value.ETag.ToString(); });
  }

  ListPage list(const ListQuery& query) override {
    Blobs::ListBlobsOptions options;
    if (!query.prefix.empty()) options.Prefix = query.prefix;
    if (!query.page.empty()) options.ContinuationToken = query.page;
    options.Include = Blobs::Models::ListBlobsIncludeFlags::Metadata;
    return guarded([&] {
      ListPage page;
      if (query.depth == Listing::recursive) {
        const Blobs::ListBlobsPagedResponse found = container_.ListBlobs(options);
        page.next = found.NextPageToken.ValueOr("");
        add_blobs(found.Blobs, page);
      } else {
        const auto found = container_.ListBlobsByHierarchy("/", options);
        page = {.prefixes = found.BlobPrefixes, .next = found.NextPageToken.ValueOr("")};
        add_blobs(found.Blobs, page);
      }
      return page;
    });
  }

  void remove(const std::string& key) override {
    guarded([&] { blob(key).Delete(); });
  }

  std::vector<std::string> remove_batch(std::span<const std::string> keys) override {
    std::vector<std::string> left;
    try {
      Blobs::BlobContainerBatch batch = container_.CreateBatch();
      std::vector<Azure::Storage::DeferredResponse<Blobs::Models::DeleteBlobResult>> outcomes;
      for (const std::string& key : keys) outcomes.push_back(batch.DeleteBlob(key));
      container_.SubmitBatch(batch);
      for (size_t i = 0; i < keys.size(); ++i) {
        try {
          outcomes[i].GetResponse();
        } catch (const Azure::Storage::StorageException& error) {
          if (error.ErrorCode != "BlobNotFound") left.push_back(keys[i]);
        }
      }
    } catch (const std::exception&) {
      // Some accounts and SAS tokens allow no batches, and there are many ways of saying so.
      return {keys.begin(), keys.end()};
    }
    return left;
  }

  // Blocks are staged under the blob's own name.
  std::string begin_upload(const Upload& upload) override { return upload.token; }

  std::string upload_part(const Upload& upload, const UploadPart& part) override {
    const std::string name = formatted("{}-{:06}", upload.id, part.number);
    std::string block = Azure::Core::Convert::Base64Encode({name.begin(), name.end()});
    MemoryBodyStream body = stream_of(part.bytes);
    guarded([&] { blob(upload.key).StageBlock(block, body); });
    return block;
  }

  void finish_upload(const Upload& upload, std::span<const std::string> receipts) override {
    guarded([&] { blob(upload.key).CommitBlockList({receipts.begin(), receipts.end()}); });
  }

  // Staged blocks go when their blob is written, or else after a week.
  void abort_upload(const Upload& upload) override {
    const auto found = unless_missing([&] { return head(upload.key); });
    if (found && found->token != upload.token) return;
    if (!found) put(upload.key, "", {.token = upload.token});
    remove(upload.key);
  }

 private:
  Blobs::BlockBlobClient blob(const std::string& key) const {
    return container_.GetBlockBlobClient(key);
  }

  const std::string custom_endpoint_;
  const Blobs::BlobContainerClient container_;
};

}  // namespace

std::unique_ptr<Bucket> make_azure_bucket(const StoreSettings& settings,
                                          const std::string& authority) {
  const AzureAccount account = azure_account_of(settings, authority);
  try {
    return std::make_unique<AzureBucket>(account, certificates_of(settings));
  } catch (const std::logic_error&) {
    fail(ErrorKind::invalid, "the endpoint of the storage account {} is not a URL", account.name);
  } catch (const Credentials::AuthenticationException&) {
    fail(ErrorKind::invalid, "the AZURE_ variables do not describe valid credentials");
  }
}

}  // namespace limno
