# From the top of the repository:
#   docker build -f deploy/Dockerfile -t dedupconsumer .
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
WORKDIR /empty
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /dedupconsumer ./cmd/dedupconsumer

FROM scratch
# Only demo writes a file.
COPY --from=build --chown=65532:65532 /empty /tmp
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /dedupconsumer /usr/local/bin/
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/dedupconsumer"]
