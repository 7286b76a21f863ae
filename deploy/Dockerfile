ARG PYTHON=3.11
FROM python:${PYTHON}-slim-bookworm

COPY pyproject.toml README.md /src/
COPY maest /src/maest
RUN python3 -m venv /opt/maest && /opt/maest/bin/pip install --no-cache-dir /src && rm -r /src
RUN useradd --uid 10001 --create-home maest && install -d -o maest -m 700 /state

ENV PATH=/opt/maest/bin:$PATH
USER maest
WORKDIR /home/maest
CMD ["maest", "--help"]
