# From the repository's root:
#   docker build -f deploy/Dockerfile --build-arg VERSION="$(git describe --tags --always)" -t retaind .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
# The image's Go may be a patch release behind go.mod.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/retaind ./cmd/retaind \
 && mkdir -p /out/root/tmp /out/root/var/lib/retaind \
 && chmod 1777 /out/root/tmp \
 && chmod 0770 /out/root/var/lib/retaind \
 && chown 65532:0 /out/root/var/lib/retaind

FROM scratch
COPY --from=build /out/root/ /
# For webhooks and brokers with certificates from public authorities.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/retaind /usr/bin/retaind
USER 65532:65532
EXPOSE 9793
ENTRYPOINT ["/usr/bin/retaind"]
CMD ["run", "--config", "/etc/retaind/retaind.yaml"]
