#include "s3/credential_chain.h"

#include <unistd.h>

#include <cerrno>
#include <initializer_list>

#include "base/check.h"
#include "base/text.h"
#include "s3/endpoint.h"
#include "s3/issuers.h"

namespace ebbcache::s3 {
namespace {

using MaybeSource = std::optional<CredentialSource>;

std::string FirstGiven(std::initializer_list<std::string> choices) {
  for (const std::string& choice : choices) {
    if (!choice.empty()) return choice;
  }
  return "";
}

CredentialSource FixedSource(std::string name, const Credentials& key) {
  return {std::move(name), [key] { return IssuedCredentials{key}; }};
}

CredentialSource ContainerSource(const IssuerContext& context) {
  return {"the container's agent", [context] { return FromContainer(context); }};
}

CredentialSource InstanceSource(const IssuerContext& context) {
  return {"the instance's metadata", [context] { return FromInstanceMetadata(context); }};
}

std::vector<Parameter> RoleParameters(const std::string& arn, const std::string& session) {
  return {{"RoleArn", arn}, {"RoleSessionName", FirstGiven({session, "ebbcache"})}};
}

// A profile's own key or program, leaving aside any role that it names.
Result<MaybeSource> OwnSource(const IssuerContext& context, const Profile& profile) {
  const std::string name = "the profile " + Quoted(profile.name);
  if (!profile.Get("aws_access_key_id").empty()) {
    const auto read = [context, which = profile.name]() -> Result<IssuedCredentials> {
      const Result<Profile> now = LoadProfile(context.environment, which);
      EBB_TRY(now);
      return IssuedCredentials{{now->Get("aws_access_key_id"), now->Get("aws_secret_access_key"),
                                now->Get("aws_session_token")}};
    };
    return CredentialSource{name, read, !profile.Get("aws_session_token").empty()};
  }
  if (const std::string command = profile.Get("credential_process"); !command.empty()) {
    return CredentialSource{"the credential_process of " + name,
                            [command] { return FromProcess(command); }};
  }
  if (!FirstGiven({profile.Get("sso_session"), profile.Get("sso_start_url")}).empty()) {
    return Error{ErrorCode::kUnsupported,
                 name +
                     " uses SSO: use another, whose credential_process is "
                     "\"aws configure export-credentials --profile NAME\""};
  }
  return MaybeSource();
}

Result<MaybeSource> ProfileSource(const IssuerContext& context, const Profile& profile, int depth);

// Who assumes the role that `profile` names.
Result<MaybeSource> CallerSource(const IssuerContext& context, const Profile& profile, int depth) {
  if (const std::string other = profile.Get("source_profile"); !other.empty()) {
    const Result<Profile> source = LoadProfile(context.environment, other);
    EBB_TRY(source);
    if (other == profile.name || !source->Get("aws_access_key_id").empty()) {
      return OwnSource(context, *source);
    }
    return ProfileSource(context, *source, depth + 1);
  }
  const std::string kind = profile.Get("credential_source");
  if (kind == "Ec2InstanceMetadata") return InstanceSource(context);
  if (kind == "EcsContainer") return ContainerSource(context);
  const auto key = KeyInEnvironment(context.environment);
  EBB_TRY(key);
  if (kind == "Environment" && *key) return FixedSource("the environment", **key);
  return MaybeSource();
}

Result<MaybeSource> ProfileSource(const IssuerContext& context, const Profile& profile, int depth) {
  constexpr int kMaxRoleChain = 8;
  const std::string name = "the profile " + Quoted(profile.name);
  if (profile.Get("role_arn").empty()) return OwnSource(context, profile);
  if (depth > kMaxRoleChain) return Error{.message = name + " is in a loop of source_profile"};
  if (!profile.Get("mfa_serial").empty()) {
    return Error{ErrorCode::kUnsupported, name + " needs an MFA code, which a server cannot give"};
  }

  auto role = RoleParameters(profile.Get("role_arn"), profile.Get("role_session_name"));
  if (const std::string seconds = profile.Get("duration_seconds"); !seconds.empty()) {
    role.push_back({"DurationSeconds", seconds});
  }
  if (const std::string file = profile.Get("web_identity_token_file"); !file.empty()) {
    return CredentialSource{name, [=] { return FromWebIdentity(context, role, file); }};
  }
  if (const std::string id = profile.Get("external_id"); !id.empty()) {
    role.push_back({"ExternalId", id});
  }
  const Result<MaybeSource> caller = CallerSource(context, profile, depth);
  EBB_TRY(caller);
  if (!*caller) return Error{.message = name + " names a role, and no credentials to assume it"};
  return CredentialSource{name, [context, role, by = **caller]() -> Result<IssuedCredentials> {
                            const Result<IssuedCredentials> issued = by.fetch();
                            if (!issued) return issued.error().In(by.name);
                            return FromAssumedRole(context, role, issued->credentials);
                          }};
}

Result<MaybeSource> FindSource(const IssuerContext& context, const Profile& profile) {
  const Environment& environment = context.environment;
  const auto key = KeyInEnvironment(environment);
  EBB_TRY(key);
  if (*key) return FixedSource("the environment", **key);

  if (const std::string file = environment("AWS_WEB_IDENTITY_TOKEN_FILE"); !file.empty()) {
    const std::string arn = environment("AWS_ROLE_ARN");
    if (arn.empty()) return Error{.message = "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN"};
    const auto role = RoleParameters(arn, environment("AWS_ROLE_SESSION_NAME"));
    return CredentialSource{"the web identity",
                            [=] { return FromWebIdentity(context, role, file); }};
  }

  Result<MaybeSource> from_profile = ProfileSource(context, profile, 0);
  if (!from_profile || *from_profile) return from_profile;
  if (HasContainerAgent(environment)) return ContainerSource(context);

  const Result<IssuedCredentials> probe = FromInstanceMetadata(context);
  if (!probe && probe.error().code == ErrorCode::kNotFound) return MaybeSource();
  return InstanceSource(context);
}

}  // namespace

Result<std::optional<Credentials>> KeyInEnvironment(const Environment& environment) {
  Credentials key{environment("AWS_ACCESS_KEY_ID"), environment("AWS_SECRET_ACCESS_KEY"),
                  environment("AWS_SESSION_TOKEN")};
  if (key.access_key_id.empty() != key.secret_access_key.empty()) {
    return Error{.message = "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set"};
  }
  if (key.access_key_id.empty()) return std::optional<Credentials>();
  return key;
}

Result<AwsSettings> FindAwsSettings(const S3Options& options, const Environment& environment) {
  const bool search = !options.anonymous && !options.credentials;
  const Result<Profile> loaded = LoadProfile(environment);
  // Files that cannot be read matter only if the credentials might have been in them.
  if (!loaded && search && environment("AWS_ACCESS_KEY_ID").empty()) return loaded.error();
  const Profile profile = loaded ? *loaded : Profile();

  AwsSettings settings{
      .region = FirstGiven({options.region, environment("AWS_REGION"),
                            environment("AWS_DEFAULT_REGION"), profile.Get("region"), "us-east-1"}),
      .ca_bundle = FirstGiven(
          {options.ca_bundle.string(), environment("AWS_CA_BUNDLE"), profile.Get("ca_bundle")})};
  if (!IsRegionName(settings.region)) {
    return Error{.message = Quoted(settings.region) + " is not the name of a region"};
  }
  if (!settings.ca_bundle.empty() && access(settings.ca_bundle.c_str(), R_OK) != 0) {
    return SystemError("cannot read the CA bundle " + Quoted(settings.ca_bundle), errno);
  }
  if (options.anonymous) return settings;

  Result<MaybeSource> source =
      search
          ? FindSource({environment, settings.region, settings.ca_bundle, options.clock}, profile)
          : FixedSource("the options", *options.credentials);
  EBB_TRY(source);
  if (*source) {
    auto cache = CredentialCache::Open(std::move(**source), options.clock);
    EBB_TRY(cache);
    settings.credentials = std::move(*cache);
  }
  return settings;
}

}  // namespace ebbcache::s3
