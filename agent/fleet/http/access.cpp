#include "agent/fleet/http/access.h"

#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <cerrno>
#include <memory>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

void require(bool condition, const std::string& complaint) {
  if (!condition) throw Failure(Code::invalid, complaint);
}

std::string contents_of(const std::string& path) {
  const auto text = read_file(path, limits::config_bytes);
  require(text.has_value(), format("cannot read {}: {}", path, errno_text(errno)));
  return *text;
}

auto new_context() {
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()),
                                                            SSL_CTX_free);
  // Or OpenSSL would ask for a pass phrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  return context;
}

}  // namespace

std::string checked_url(std::string_view text) {
  require(text.find('@') == std::string_view::npos,
          "a URL cannot have a password; use --etcd-credentials or --kubernetes-token");
  const std::size_t host = std::min(text.find("://"), text.size());
  std::string url = lower(text.substr(0, host)) + std::string(text.substr(host));
  while (url.ends_with('/')) url.pop_back();
  const std::string shape = format("'{}' is not like http://HOST:PORT or https://HOST:PORT", text);
  require(url.starts_with("http://") || url.starts_with("https://"), shape);
  require(url.find_first_of("?#") == std::string::npos && !url.ends_with(":0"), shape);
  require(!url.ends_with("/v3") && !url.ends_with("/v3beta") && !url.ends_with("/v2"),
          shape + "; leave out the path");

  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode status = curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  require(status == CURLUE_OK, format("{}: its host or its port is not valid", shape));
  return url;
}

void check_certificates(const std::string& path) {
  contents_of(path);
  require(SSL_CTX_load_verify_file(new_context().get(), path.c_str()) == 1,
          format("{} has no certificate in PEM", path));
}

void check_key_pair(const Access& access) {
  if (access.certificate.empty())
    return require(access.key.empty(), "etcd-key needs its certificate: set etcd-cert too");
  const std::string& key = access.key.empty() ? access.certificate : access.key;
  require(contents_of(key).find("ENCRYPTED") == std::string::npos,
          format("the key in {} is encrypted, and nobody is there to type its pass phrase", key));
  require(SSL_CTX_use_PrivateKey_file(new_context().get(), key.c_str(), SSL_FILETYPE_PEM) == 1,
          format("{} has no private key in PEM{}", key,
                 access.key.empty() ? "; set etcd-key too" : ""));

  const auto context = new_context();
  require(
      SSL_CTX_use_certificate_chain_file(context.get(), access.certificate.c_str()) == 1 &&
          SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM) == 1 &&
          SSL_CTX_check_private_key(context.get()) == 1,
      format("the key in {} does not belong to the certificate in {}", key, access.certificate));
}

std::optional<WallTime> end_of_certificates(const std::string& path) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> file(BIO_new_file(path.c_str(), "r"), BIO_free);
  std::optional<WallTime> last;
  while (X509* certificate =
             file ? PEM_read_bio_X509(file.get(), nullptr, nullptr, nullptr) : nullptr) {
    std::tm end{};
    ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end);
    X509_free(certificate);
    last = std::max(last.value_or(WallTime{}), WallTime{std::chrono::seconds{timegm(&end)}});
  }
  ERR_clear_error();  // libcurl would take the end of the file for an error of its own
  return last;
}

bool is_plain_to_another_host(const std::string& url) {
  return url.starts_with("http://") && !url.starts_with("http://127.") &&
         !url.starts_with("http://[::1]") && url != "http://localhost" &&
         !url.starts_with("http://localhost:");
}

void check_token(const std::string& path) {
  require(!token_in(contents_of(path)).empty(), format("{} must hold one line, the token", path));
}

std::string token_in(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const auto words = split(text, " \t\r\n");
  return words.size() == 1 && !has_control(words[0]) ? std::string(words[0]) : "";
}

std::string url_escaped(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.c_str(), 0), curl_free);
  return escaped.get();
}

Credentials read_credentials(const std::string& path) {
  std::string text = contents_of(path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  const auto lines = split(text, "\r\n");
  const std::size_t colon = lines.size() == 1 ? lines[0].find(':') : 0;
  require(colon != 0 && colon != std::string_view::npos && is_utf8(text),
          format("{} must hold one line, USER:PASSWORD", path));
  return {std::string(lines[0].substr(0, colon)), std::string(lines[0].substr(colon + 1))};
}

}  // namespace nodelock::fleet
