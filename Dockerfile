FROM python:3.12-slim AS build
COPY . /src
RUN python -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir '/src[otlp,registry]'

FROM python:3.12-slim
COPY --from=build /opt/venv /opt/venv
# Code compiled for a generic processor is valid on any node, not only the one that built it.
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/numba-cache \
    NUMBA_CPU_NAME=generic
RUN python -c "from stream_nb.model.core import warm_up; warm_up()" \
 && python -c "from stream_nb.kafka.late_labels.items import warm_up; warm_up()" \
 && chmod -R a+rX /opt/numba-cache \
 && useradd --uid 10001 --create-home stream-nb
ENV NUMBA_CACHE_LOCATOR_CLASSES=stream_nb.cli.image_cache.ReadOnlyCache \
    STREAM_NB_METRICS_ADDRESS=0.0.0.0:9464
USER 10001
WORKDIR /home/stream-nb
EXPOSE 9464
ENTRYPOINT ["stream-nb"]
CMD ["--help"]
