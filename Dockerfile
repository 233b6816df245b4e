# The images hold what `make build` and `make tools` made; hack/image.sh runs both, then this file.
# Each target adds its own binary last, so that a code change rebuilds one small layer.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM $BASE AS common
# ssh refuses to run for a user that has no passwd entry.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
 && echo 'driftsafe:x:65532:65532::/tmp:/bin/sh' >>/etc/passwd \
 && echo 'driftsafe:x:65532:' >>/etc/group
USER 65532:65532
ENV PATH=/usr/local/bin:/usr/bin:/bin HOME=/tmp
LABEL org.opencontainers.image.licenses=Apache-2.0

FROM common AS manager
ENTRYPOINT ["/usr/local/bin/driftsafe-manager"]
COPY bin/manager /usr/local/bin/driftsafe-manager

# Terraform's licence keeps it out of the published image; the runner downloads it when asked to.
FROM common AS runner-base
ENTRYPOINT ["/usr/local/bin/driftsafe-runner"]
COPY .tools/bin/tofu .tools/bin/tofu.version /usr/local/bin/

FROM runner-base AS runner
COPY bin/runner /usr/local/bin/driftsafe-runner

# The local cluster has no route out, so its runner brings Terraform and the providers along.
FROM runner-base AS dev-runner-base
ENV TF_CLI_CONFIG_FILE=/etc/terraformrc
COPY hack/terraformrc /etc/
COPY .tools/bin/terraform .tools/bin/terraform.version /usr/local/bin/
COPY .tools/providers /opt/providers

FROM dev-runner-base AS dev-runner
COPY bin/providers /opt/providers
COPY bin/runner /usr/local/bin/driftsafe-runner

FROM dev-runner AS bench-runner
COPY .tools/providers-bench /opt/providers
