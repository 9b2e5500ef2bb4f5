version: v2
clean: true
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    strategy: all
    opt:
      - outputServices=grpc-js
      - outputClientImpl=false
      - outputJsonMethods=false
      - exportCommonSymbols=false
      - useExactTypes=false
      - unrecognizedEnum=false
      - comments=false
      - annotateFilesWithVersion=false
      - importSuffix=.js
      - esModuleInterop=true
      - enumsAsLiterals=true
      # etcd member ids use all 64 bits.
      - forceLong=bigint
