# The Docker equivalent of mini-condor.def. Unlike that one, it has not been run.
#
#   docker build --file condor/Dockerfile --tag hiergen-mini .
#   docker run --rm hiergen-mini
FROM htcondor/mini:el9

RUN dnf install --assumeyes python3.12 python3.12-devel gcc-c++ && dnf clean all
COPY . /src
RUN python3.12 -m venv /opt/hiergen && /opt/hiergen/bin/pip install --no-cache-dir '/src[test]'

# The tests start a pool of their own, from the image's daemons.
USER submituser
WORKDIR /src
ENV PATH=/opt/hiergen/bin:$PATH HIERGEN_TEST_POOL=1
CMD ["pytest", "-p", "no:cacheprovider", "tests/pool"]
