#include "server/secrets.h"

#include <jwt-cpp/traits/nlohmann-json/defaults.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"

namespace limno::server {
namespace {

constexpr std::string_view kHashScheme = "pbkdf2-sha256";
constexpr int64_t kRounds = 100'000;
constexpr size_t kBytes = 32;
constexpr const char* kIssuer = "limno";
constexpr const char* kSecretIdClaim = "sid";

unsigned char* bytes_of(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

std::string hash_with(std::string_view secret, std::string salt, int64_t rounds) {
  std::string digest(kBytes, '\0');
  if (PKCS5_PBKDF2_HMAC(secret.data(), static_cast<int>(secret.size()), bytes_of(salt),
                        static_cast<int>(salt.size()), static_cast<int>(rounds), EVP_sha256(),
                        kBytes, bytes_of(digest)) != 1) {
    fail(ErrorKind::internal, "OpenSSL cannot hash a secret");
  }
  return formatted("{}${}${}${}", kHashScheme, rounds, salt, to_hex(digest));
}

}  // namespace

std::string new_secret() {
  std::string bytes(kBytes, '\0');
  if (RAND_bytes(bytes_of(bytes), kBytes) != 1) {
    fail(ErrorKind::internal, "OpenSSL has no random numbers");
  }
  return to_hex(bytes);
}

std::string hash_secret(std::string_view secret) {
  return hash_with(secret, new_secret(), kRounds);
}

bool matches_hash(std::string_view secret, std::string_view hash) {
  const std::vector<std::string> parts = split(hash, '$');
  const std::string computed =
      parts.size() == 4 ? hash_with(secret, parts[2], parse_integer(parts[1]).value_or(kRounds))
                        : hash_secret(secret);
  return computed.size() == hash.size() &&
         CRYPTO_memcmp(computed.data(), hash.data(), hash.size()) == 0;
}

std::string sign_token(const std::string& key, const TokenClaims& claims,
                       std::chrono::seconds lifetime) {
  const auto now = std::chrono::system_clock::now();
  return jwt::create()
      .set_type("JWT")
      .set_issuer(kIssuer)
      .set_id(random_uuid())
      .set_subject(claims.principal)
      .set_payload_claim(kSecretIdClaim, jwt::claim(claims.secret_id))
      .set_expires_at(now + lifetime)
      .sign(jwt::algorithm::hs256(key));
}

std::optional<TokenClaims> verify_token(const std::string& key, const std::string& token) {
  // It is parsed before its signature is known to be good.
  constexpr size_t kMaxTokenBytes = 1024;
  if (token.size() > kMaxTokenBytes) return std::nullopt;
  try {
    const auto decoded = jwt::decode(token);
    jwt::verify().allow_algorithm(jwt::algorithm::hs256(key)).with_issuer(kIssuer).verify(decoded);
    return TokenClaims{decoded.get_subject(),
                       decoded.get_payload_claim(kSecretIdClaim).as_string()};
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::optional<std::string> decode_base64(const std::string& text) {
  try {
    return jwt::base::decode<jwt::alphabet::base64>(text);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace limno::server
