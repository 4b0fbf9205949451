# For x86-64 and ARM64. Every dependency has a wheel for both, so no compiler is needed.
FROM python:3.14-slim

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir "/source[live,sapient]" \
    && groupadd --gid 10001 skyspeck \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /var/lib/skyspeck skyspeck \
    && install -d -o skyspeck -g skyspeck -m 700 /var/lib/skyspeck /var/cache/skyspeck
COPY --chmod=644 container/health.py /opt/health.py

# The kernels are compiled for the processor at the first start, and the volume keeps them.
ENV NUMBA_CACHE_DIR=/var/cache/skyspeck/kernels XDG_CACHE_HOME=/var/cache/skyspeck
VOLUME ["/var/lib/skyspeck", "/var/cache/skyspeck"]
USER 10001:10001
WORKDIR /var/lib/skyspeck
EXPOSE 8470

HEALTHCHECK --start-period=5m --timeout=25s CMD ["python", "/opt/health.py", "8470"]
ENTRYPOINT ["skyspeck"]
CMD ["watch", "/etc/skyspeck/site.toml", "--state", "/var/lib/skyspeck", "--port", "8470"]
