# One image for MLflow, Prefect, its worker and Dask. Build it from the root of the checkout.
FROM python:3.11-slim-bookworm

# `cpu`, or `cuda` for the default build of torch, which brings its own CUDA libraries.
ARG DEVICE=cpu

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/*

ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
COPY constraints.txt /source/
RUN case "$DEVICE" in \
        cpu) pip install torch --index-url https://download.pytorch.org/whl/cpu ;; \
        cuda) pip install torch ;; \
        *) echo "DEVICE must be cpu or cuda, not $DEVICE" >&2; exit 1 ;; \
    esac

COPY . /source
RUN pip install "/source[servers]" "mlflow[auth]" && rm -rf /source
ENV PIP_CONSTRAINT=

# Open to every user, because the worker runs as whoever owns the workspace.
RUN install -d -m 1777 /home/spanflow
ENV HOME=/home/spanflow USER=spanflow
USER 1000:1000
WORKDIR /home/spanflow

COPY infra/entrypoint.py /usr/local/bin/
ENTRYPOINT ["python", "/usr/local/bin/entrypoint.py"]
