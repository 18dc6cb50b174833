FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev ca-certificates
WORKDIR /source
COPY . .
RUN cargo build --release --locked && mkdir -m 1777 /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# SQLite sorts large results in temporary files.
COPY --from=build --chown=65534:65534 /empty /tmp
COPY --from=build /source/target/release/datagate /datagate
USER 65534:65534
ENTRYPOINT ["/datagate"]
