# From your clone, with SPKENGINE_TOKEN set:
#   docker build -f examples/deploy/Dockerfile -t spkengine .
#   docker run -d -p 127.0.0.1:8000:8000 -v voices:/data -e SPKENGINE_TOKEN --stop-timeout 75 spkengine
# Further options of `serve` go after the image's name.

FROM rust:1.89-slim-bookworm AS rust

FROM python:3.11-bookworm AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /source
COPY Cargo.lock Cargo.toml LICENSE README.md pyproject.toml ./
COPY rust rust
COPY python python
RUN python -m venv /opt/spkengine && /opt/spkengine/bin/pip install --no-cache-dir '.[server]'

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home --home-dir /data spkengine && install -d -o spkengine -m 700 /data
COPY --from=build /opt/spkengine /opt/spkengine
ENV PATH=/opt/spkengine/bin:$PATH SPKENGINE_STORE=/data/voices.db
USER spkengine
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["spkengine", "serve", "--host", "0.0.0.0", "--port", "8000"]
