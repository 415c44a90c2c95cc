# From the repository's root: docker build --file deploy/Dockerfile --tag rushes:0.1.0 .
FROM python:3.15-slim-bookworm AS build
ARG EXTRAS=postgres
COPY . /src
RUN /src/deploy/install.sh /opt/rushes "$EXTRAS"

FROM python:3.15-slim-bookworm
# srt-tools records SRT streams, and tzdata serves scaling schedules.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends srt-tools tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/rushes rushes
COPY --from=build /opt/rushes /opt/rushes
ENV PATH=/opt/rushes/bin:$PATH
ENV RUSHES_HOME=/var/lib/rushes
# Without `video`, NVIDIA's runtime leaves out the libraries of NVDEC and NVENC.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# GKE mounts the driver there, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001:10001
WORKDIR /var/lib/rushes
EXPOSE 8420 8421 9464
ENTRYPOINT ["rushes"]
CMD ["--help"]
