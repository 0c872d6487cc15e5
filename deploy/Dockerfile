# From the repository's root: docker build -f deploy/Dockerfile -t truepage .
FROM python:3.12-slim-bookworm

RUN apt-get update \
 && apt-get install -y --no-install-recommends chromium-headless-shell fonts-liberation libnss3-tools tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 10001 --create-home --home-dir /var/lib/truepage truepage

COPY pyproject.toml README.md /source/
COPY src /source/src
RUN pip install --no-cache-dir /source

USER 10001
WORKDIR /var/lib/truepage
COPY deploy/container.yaml truepage.yaml
ENV TRUEPAGE_STORE=/var/lib/truepage/data
EXPOSE 3000 3001
HEALTHCHECK --start-period=60s \
  CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:3001/readyz', timeout=5)"]
# tini collects the processes that a browser leaves as it ends.
ENTRYPOINT ["tini", "--", "truepage"]
CMD ["serve"]
