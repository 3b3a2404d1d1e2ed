# Targets: cpu (the default) and gpu. BASE is any Debian-like image with Python 3.11 or newer.
ARG BASE=python:3.11-slim

FROM ${BASE} AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/fewpair/bin:$PATH

# Only the list of dependencies passes on from here, so a change of code reinstalls none of them.
FROM base AS source
WORKDIR /src
COPY . .
RUN python3 -m venv /opt/fewpair \
    && pip wheel --no-deps --wheel-dir /dist . \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /cpu.txt \
    && sed 's/^onnxruntime/onnxruntime-gpu[cuda,cudnn]/' /cpu.txt > /gpu.txt

FROM base AS cpu-packages
# An index with torch's CPU build saves several GB.
ARG TORCH_INDEX=
COPY --from=source /cpu.txt /src/constraints.txt /tmp/
RUN python3 -m venv /opt/fewpair \
    && pip install ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} -c /tmp/constraints.txt -r /tmp/cpu.txt

# onnxruntime-gpu takes the place of onnxruntime: side by side, they break each other.
FROM base AS gpu-packages
COPY --from=source /gpu.txt /src/constraints.txt /tmp/
# === leaves out a build with a local version, such as +cpu.
RUN python3 -m venv /opt/fewpair \
    && sed -i 's/==/===/' /tmp/constraints.txt \
    && pip install -c /tmp/constraints.txt -r /tmp/gpu.txt

FROM base AS runtime
RUN useradd --uid 10001 --create-home fewpair && install -d -o fewpair -m 700 /data
COPY --from=source /dist /dist
ENV FEWPAIR_HOST=0.0.0.0 FEWPAIR_PORT=8000 FEWPAIR_DATA_DIR=/data
VOLUME /data
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s \
    CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ['FEWPAIR_PORT'])); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fewpair"]
CMD ["serve"]

FROM runtime AS gpu
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Without it, torch sends some products to Triton, which needs a C compiler.
ENV TORCH_DISABLE_NATIVE_JIT=1
COPY --from=gpu-packages /opt/fewpair /opt/fewpair
RUN pip install --no-deps /dist/*.whl
USER 10001

FROM runtime AS cpu
COPY --from=cpu-packages /opt/fewpair /opt/fewpair
RUN pip install --no-deps /dist/*.whl
USER 10001
