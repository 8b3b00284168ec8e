# Build from the repository's root:
#   docker build -f deploy/Dockerfile --target server -t autoeg-server:0.1.0 .   replay, grafter, tutor
#   docker build -f deploy/Dockerfile --target train -t autoeg-train:0.1.0 .     also actor and learner
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS environment
RUN python -m venv /opt/autoeg
ENV PATH=/opt/autoeg/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY constraints.txt ./

FROM environment AS server-packages
COPY pyproject.toml README.md LICENSE ./
COPY src src
COPY services services
RUN pip install --constraint constraints.txt .

FROM environment AS train-packages
# PyPI's torch brings gigabytes of CUDA. For a GPU, name the index of your CUDA version.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --constraint constraints.txt --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md LICENSE ./
COPY src src
COPY services services
RUN pip install --constraint constraints.txt '.[train]'

FROM ${PYTHON_IMAGE} AS runtime
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --no-create-home --home-dir /tmp autoeg && install -d -o autoeg -g autoeg /data
# numba keeps compiled code under HOME, and only /tmp and /data are writable.
ENV PATH=/opt/autoeg/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
WORKDIR /data
# By number, so that Kubernetes can tell that it is not root.
USER 10001
ENTRYPOINT ["autoeg"]
CMD ["--help"]

FROM runtime AS server
COPY --from=server-packages /opt/autoeg /opt/autoeg

FROM runtime AS train
# Nothing is drawn, and the image has no OpenGL.
ENV MUJOCO_GL=disable
COPY --from=train-packages /opt/autoeg /opt/autoeg
