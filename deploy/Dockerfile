# NOT BUILT by this project's tests: only the package that it installs is tested.
#
#   docker build -f deploy/Dockerfile -t ebbcache .
#   docker run -p 127.0.0.1:9080:9080 -p 127.0.0.1:9081:9081 -v ebbcache:/var/cache/ebbcache \
#       -e AWS_ACCESS_KEY_ID -e AWS_SECRET_ACCESS_KEY -e AWS_REGION ebbcache --origin aws

FROM debian:12-slim AS build
COPY . /src
RUN /src/dev package

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/build \
    apt-get update && apt-get install -y --no-install-recommends /build/ebbcache_*.deb && \
    rm -rf /var/lib/apt/lists/* && install -d -o ebbcache -m 700 /var/cache/ebbcache
USER ebbcache
ENV EBBCACHE_DIR=/var/cache/ebbcache EBBCACHE_LISTEN=0.0.0.0:9080 EBBCACHE_ADMIN=0.0.0.0:9081
VOLUME /var/cache/ebbcache
EXPOSE 9080 9081
ENTRYPOINT ["ebbcache", "serve"]
