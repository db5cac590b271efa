# docker build -t rhea .
# docker run --stop-timeout 30 -p 8686:8686 -v rhea:/data -e API_BASE -e MODEL_NAME -e API_KEY -e SERVER_API_KEYS rhea
#
# The server listens beyond loopback, so it needs SERVER_API_KEYS, or --no-auth after the image name.

FROM rust:1.100-slim-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# Further Debian packages for commands, such as TeX for `rhea paper`.
ARG PACKAGES=""
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bash ca-certificates curl python3 python3-venv $PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home rhea \
    && install --directory --owner rhea --group rhea /data
COPY --from=build /build/target/release/rhea /usr/local/bin/rhea
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8686
HEALTHCHECK --interval=30s --timeout=5s \
    CMD ["python3", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8686/v1/health')"]
ENTRYPOINT ["rhea", "serve", "--host", "0.0.0.0", "--api-runs-dir", "/data/api_runs"]
