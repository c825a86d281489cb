FROM python:3.11.13-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Any of demo, heic, audio, video, network, deep and cluster, with commas between them.
ARG EXTRAS=""
# The libraries go in first, so that a change to the source does not install them again.
COPY pyproject.toml constraints.txt LICENSE ./
RUN python -m venv /opt/insignia \
    && touch README.md \
    && /opt/insignia/bin/pip install -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"
COPY . .
RUN /opt/insignia/bin/pip wheel --no-deps -w /wheels .

FROM python:3.11.13-slim-bookworm
# For the names on drawn pictures and the text in SVGs, in any script.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends fontconfig fonts-dejavu-core fonts-noto-cjk fonts-noto-core libfribidi0 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/insignia /opt/insignia
RUN --mount=from=build,source=/wheels,target=/wheels \
    /opt/insignia/bin/pip install --no-cache-dir --no-deps --force-reinstall /wheels/*.whl \
    && useradd --uid 10001 --no-create-home insignia \
    && install -d -o insignia -g insignia /data /cache
# Kernels are compiled for the CPU that runs them, so they cannot be part of the image.
ENV PATH=/opt/insignia/bin:$PATH \
    INSIGNIA_DATA=/data \
    NUMBA_CACHE_DIR=/cache/kernels \
    HF_HOME=/cache/models \
    HOME=/cache
USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/cache"]
EXPOSE 8000
CMD ["sh", "-c", ": \"${INSIGNIA_API_KEY:?set it to a long random key}\" && exec insignia serve --host 0.0.0.0"]
