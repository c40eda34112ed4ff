FROM python:3.11-slim AS build
RUN python -m venv /opt/restock
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY stream stream
RUN /opt/restock/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim
COPY --from=build /opt/restock /opt/restock
RUN useradd --create-home --uid 10001 restock
USER 10001
WORKDIR /home/restock
ENV PATH=/opt/restock/bin:$PATH NUMBA_CACHE_DIR=/home/restock/.numba
# A volume mounted here takes this owner.
RUN mkdir -m 700 tokens
# Compiles the engine into the cache, so that a new container does not have to.
RUN restock demo --out /tmp/demo && rm -r /tmp/demo
ENTRYPOINT ["restock"]
CMD ["worker"]
