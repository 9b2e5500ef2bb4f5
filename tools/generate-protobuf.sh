#!/bin/sh
# Regenerates packages/talos-client/src/generated from the .proto files beside it.
# buf is about 100 MB, so it is fetched here rather than installed with the project.
set -eu
cd "$(dirname "$0")/../packages/talos-client"
npx --yes --package @bufbuild/buf@1.76 --package ts-proto@2.23 -- buf generate proto
