// The services and programs that issue temporary credentials. Every call blocks, for a bounded
// time, and no error repeats a secret.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ebbcache/clock.h"
#include "s3/credentials.h"
#include "s3/endpoint.h"
#include "s3/profile.h"
#include "s3/uri.h"

namespace ebbcache::s3 {

struct IssuerContext {
  Environment environment;
  std::string region;
  std::string ca_bundle;
  std::shared_ptr<Clock> clock;
};

// What an agent or a program answers, and what STS answers to `action`. Absent fields are empty.
Result<IssuedCredentials> ParseIssuedJson(std::string_view text);
Result<IssuedCredentials> ParseIssuedXml(std::string_view text, const std::string& action);

// STS's AssumeRoleWithWebIdentity. `role` holds RoleArn, RoleSessionName and the like.
Result<IssuedCredentials> FromWebIdentity(const IssuerContext& context, std::vector<Parameter> role,
                                          const std::string& token_file);
// STS's AssumeRole.
Result<IssuedCredentials> FromAssumedRole(const IssuerContext& context, std::vector<Parameter> role,
                                          const Credentials& caller);

// ECS's or EKS's agent, as the AWS_CONTAINER_* variables describe it.
bool HasContainerAgent(const Environment& environment);
bool MayCarryContainerToken(const Url& url);
Result<IssuedCredentials> FromContainer(const IssuerContext& context);

// EC2's metadata service, version 2. kNotFound if it is disabled, is not there, or has no role.
Result<IssuedCredentials> FromInstanceMetadata(const IssuerContext& context);

// A profile's credential_process, run by the shell for at most `limit`.
Result<IssuedCredentials> FromProcess(const std::string& command,
                                      Duration limit = std::chrono::minutes(1));

}  // namespace ebbcache::s3
