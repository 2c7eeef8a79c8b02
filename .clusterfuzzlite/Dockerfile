FROM gcr.io/oss-fuzz-base/base-builder
RUN apt-get update && apt-get install -y --no-install-recommends zip
COPY . $SRC/picket
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/picket
