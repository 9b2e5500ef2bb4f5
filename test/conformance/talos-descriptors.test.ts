// Checks the generated code, which is what ships, against the protobuf descriptors compiled into talosctl.
// talosctl 1.12 has no ImageService or LifecycleService, so image.proto and lifecycle.proto are not covered.
import { readFileSync } from 'node:fs';
import { ScalarType, create, createFileRegistry, fromBinary, toBinary } from '@bufbuild/protobuf';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import {
  FileDescriptorProtoSchema,
  FileDescriptorSetSchema,
  file_google_protobuf_descriptor,
  timestampFromDate,
} from '@bufbuild/protobuf/wkt';
import { beforeAll, expect, test } from '@jest/globals';
import * as client from '@taloskit/talos-client';
import { Status } from '../../packages/talos-client/src/generated/google/rpc/status.js';
import { describeWithJudges, judge } from '../support/judges.js';

const PACKAGES = [
  ['common', 'common/common.proto', client.commonProto],
  ['machine', 'machine/machine.proto', client.machineProto],
  ['time', 'time/time.proto', client.timeProto],
  ['cosi.resource', 'v1alpha1/state.proto', client.cosiProto],
  ['cosi.resource.meta', 'v1alpha1/meta.proto', client.cosiMetaProto],
  ['resource.config', 'resource/config/config.proto', client.configProto],
  ['talos.resource.definitions.runtime', 'resource/definitions/runtime/runtime.proto', client.runtimeProto],
  ['talos.resource.definitions.enums', 'resource/definitions/enums/enums.proto', client.enumsProto],
  ['google.rpc', 'google/rpc/status.proto', { Status }],
];

const ours = PACKAGES.flatMap(([prefix, , exported]) =>
  Object.entries(exported).map(([name, value]) => [`${prefix}.${name.replaceAll('_', '.')}`, value]),
);
// The first is new in Talos 1.13. A map's entries are checked through its field.
const isCheckable = ([name]) => name !== 'common.ContainerdInstance' && !name.endsWith('Entry');
const messages = new Map(ours.filter(([, value]) => 'decode' in value));
const enums = ours.filter(([, value]) => Object.values(value).every((member) => typeof member === 'number'));
const methods = ours
  .flatMap(([, value]) => Object.values(value).filter((member) => member.path))
  .map((method) => [method.path, method]);

/** Go stores each descriptor uncompressed. It starts with its own name, and its last field is the syntax. */
function descriptorIn(binary, name) {
  const SYNTAX = 12;
  const start = binary.indexOf(Buffer.from([0x0a, name.length, ...Buffer.from(name), 0x12]));
  if (start < 0) throw new Error(`talosctl holds no ${name}`);
  const reader = new BinaryReader(binary.subarray(start));
  for (let field = 0; field !== SYNTAX;) {
    const [number, wireType] = reader.tag();
    reader.skip(wireType);
    field = number;
  }
  return fromBinary(FileDescriptorProtoSchema, binary.subarray(start, start + reader.pos));
}

/** Values that differ from field to field, and that a neighbouring type would misread. */
function scalar(type, { name, number }) {
  return {
    [ScalarType.STRING]: name,
    [ScalarType.BYTES]: Uint8Array.of(0xff, number),
    [ScalarType.BOOL]: true,
    [ScalarType.INT32]: -number,
    [ScalarType.INT64]: BigInt(-number),
    [ScalarType.UINT64]: 2n ** 64n - BigInt(number),
  }[type];
}

const fieldsWeHave = (type) =>
  type.fields.filter(
    (field) => !messages.has(type.typeName) || field.localName in messages.get(type.typeName).create(),
  );

/** A message of the real type, with each field that we declare filled in. */
function sample(type, time, fields = fieldsWeHave(type)) {
  const value = (field) => {
    if (field.fieldKind === 'map') return { key: field.name };
    if (field.enum) return field.enum.values.at(-1).number;
    if (!field.message) return scalar(field.scalar, field);
    return field.message.typeName === 'google.protobuf.Timestamp' ? time(new Date(1e12)) : sample(field.message, time);
  };
  return Object.fromEntries(
    fields.map((field) => [field.localName, field.fieldKind === 'list' ? [value(field), value(field)] : value(field)]),
  );
}

function expectSameOnTheWire(type, decode, encode, fields?) {
  const bytes = toBinary(type, create(type, sample(type, timestampFromDate, fields)));
  const decoded = decode(bytes);
  expect(decoded).toMatchObject(sample(type, (date) => date, fields));
  expect(Buffer.from(encode(decoded)).toString('hex')).toBe(Buffer.from(bytes).toString('hex'));
}

describeWithJudges(['talosctl'], 'our protobuf definitions are a subset of those in talosctl', () => {
  let real;
  beforeAll(() => {
    const binary = readFileSync(judge('talosctl'));
    // That one is proto2, so it has no syntax field to end on.
    const files = new Map([['google/protobuf/descriptor.proto', file_google_protobuf_descriptor.proto]]);
    const load = (name) => {
      if (files.has(name)) return;
      const file = descriptorIn(binary, name);
      file.dependency.forEach(load);
      files.set(name, file);
    };
    for (const [, file] of PACKAGES) load(file);
    real = createFileRegistry(create(FileDescriptorSetSchema, { file: [...files.values()] }));
  });

  test('every export is checked as a message, an enum or a service', () => {
    expect(ours.length - messages.size - enums.length).toBe(3);
    expect(methods).toHaveLength(24);
  });

  test.each([...messages].filter(isCheckable))('message %s', (name, codec) => {
    const type = real.getMessage(name);
    expect(type.fields.map((field) => field.localName)).toEqual(expect.arrayContaining(Object.keys(codec.create())));
    // One at a time, so that two booleans with their numbers swapped are seen.
    for (const field of fieldsWeHave(type)) {
      expectSameOnTheWire(type, codec.decode, (message) => codec.encode(message).finish(), [field]);
    }
  });

  test.each(enums)('enum %s', (name, values) => {
    expect(Object.fromEntries(real.getEnum(name).values.map((value) => [value.name, value.number]))).toMatchObject(
      values,
    );
  });

  test.each(methods)('method %s', (path, method) => {
    const [, service, name] = path.split('/');
    const { methodKind, input, output } = real.getService(service).methods.find((each) => each.name === name);
    expect(method).toMatchObject({
      requestStream: methodKind === 'client_streaming',
      responseStream: methodKind === 'server_streaming',
    });
    expectSameOnTheWire(input, method.requestDeserialize, method.requestSerialize);
    expectSameOnTheWire(output, method.responseDeserialize, method.responseSerialize);
  });
});
