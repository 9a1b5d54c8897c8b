# One image serves as head, worker and supervisor. From the repository's root:
#   docker build -f deploy/Dockerfile -t ganger .
# Add the toolchains that your project's checks need in an image of your own, FROM this one.
FROM python:3.12-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git make ripgrep tini wget \
    && rm -rf /var/lib/apt/lists/*

# ganger has an environment of its own, so `python` stays free for the project's checks.
# KubeRay submits jobs through Ray's dashboard, which is in `ray[default]`.
COPY . /usr/src/ganger
RUN python -m venv /opt/ganger \
    && /opt/ganger/bin/pip install --no-cache-dir \
        --constraint /usr/src/ganger/deploy/constraints.txt \
        "/usr/src/ganger[openai,anthropic]" "ray[default]" \
    && ln -s /opt/ganger/bin/ganger /opt/ganger/bin/ray /usr/local/bin/

# Without ray_bootstrap_config.yaml, a Ray head asks the clouds' metadata services where it runs.
RUN useradd --create-home --uid 1000 ganger \
    && install -d -o ganger -g ganger -m 0700 /var/lib/ganger /workspace \
    && echo "{}" > /home/ganger/ray_bootstrap_config.yaml

USER 1000:1000
ENV GANGER_HOME=/var/lib/ganger \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0
WORKDIR /home/ganger
ENTRYPOINT ["tini", "--"]
CMD ["ganger", "--help"]
