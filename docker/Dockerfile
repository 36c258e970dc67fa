# Three images: `--target serve` (the default), `--target serve-cuda` and `--target train`.
FROM python:3.14.8-slim-bookworm AS base
RUN useradd --uid 10001 --create-home callgrade && install -d -o callgrade -m 700 /data
ENV PATH=/opt/callgrade/bin:$PATH CALLGRADE_DATA_DIR=/data
WORKDIR /data
ENTRYPOINT ["callgrade"]

# PyPI's torch runs on a CPU or a GPU, so one trainer serves for both.
FROM base AS train
RUN --mount=target=/source /source/docker/install.sh train /opt/callgrade
USER 10001
HEALTHCHECK --interval=1m CMD ["callgrade", "models", "list"]
CMD ["schedule"]

FROM base AS server
# OpenBLAS would start a thread for each core of the node, and serving needs none of them.
ENV OPENBLAS_NUM_THREADS=1
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
CMD ["serve", "--host", "0.0.0.0"]

# CUDA and cuDNN come as wheels; the host supplies only the driver.
FROM server AS serve-cuda
RUN --mount=target=/source /source/docker/install.sh serve-cuda /opt/callgrade
ENV CALLGRADE_DEVICE=cuda
USER 10001

FROM server AS serve
RUN --mount=target=/source /source/docker/install.sh serve /opt/callgrade
USER 10001
