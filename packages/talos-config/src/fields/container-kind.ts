import { group, list, nullable, secret, section, where } from './field.js';
import { absolutePath } from './formats.js';
import { among, between, distinct, mustBe, oneOf, refuse } from './rule.js';
import { bool, bytesOf, int, name, requiredText, text, texts } from './scalars.js';
import { asList, valueAt } from './value.js';

const path = where(requiredText, absolutePath);
const options = where(
  list(where(text, among('ro', 'rw', 'noexec', 'nosuid', 'nodev', 'noatime', 'rbind', 'rshared'))),
  refuse('', (all) => asList(all).includes('ro') && asList(all).includes('rw'), 'has both ro and rw; remove one'),
);
const target = { destination: path, options };
const SOURCES = {
  userVolume: section({ name, ...target }),
  tmpfs: section({ size: text, ...target }),
  hostPath: section({ source: path, ...target }),
};
const mounts = where(
  list(where(group(SOURCES), oneOf(...Object.keys(SOURCES)))),
  distinct('destination', ...Object.keys(SOURCES).map((source) => `${source}.destination`)),
);

const capability = where(text, mustBe('in upper case and without "CAP_", such as NET_ADMIN', /^(?!CAP_)[A-Z_]+$/));
const capabilities = where(
  section({
    add: list(
      where(
        capability,
        refuse('', (added) => added === 'ALL', 'cannot be ALL; use the privileged profile'),
      ),
    ),
    drop: list(capability),
  }),
  refuse(
    'drop',
    (both) => asList(valueAt(both, 'add')).some((added) => asList(valueAt(both, 'drop')).includes(added)),
    'has a capability that add has too; remove one',
  ),
);

const IMAGE = /^([\w.:[\]-]+\/)?(?![^/]*[.:][^/]*\/.$)[a-z\d_./-]{2,255}(:[\w.-]{1,128})?(@sha256:[\da-f]{64})?$/;
const id = nullable(where(int, between(0, 2 ** 31 - 1)));

export const container = group({
  name: where(name, mustBe('up to 63 lower-case letters, digits and hyphens', /^[a-z\d-]{1,63}$/)),
  image: where(requiredText, mustBe('an image such as registry.example.com/app:1.0', IMAGE)),
  entrypoint: secret(texts),
  args: secret(texts),
  workingDir: text,
  runAs: section({ uid: id, gid: id }),
  environment: secret(list(where(text, mustBe('in the form KEY=value', /=/)))),
  mounts,
  security: section({ profile: where(text, among('restricted', 'privileged')), capabilities }),
  network: section({ mode: where(text, among('none', 'host')) }),
  resources: section({
    limits: section({
      cpu: where(text, mustBe('in millicores, such as 1500m', /^0*[1-9]\d*m$/)),
      memory: where(
        text,
        mustBe('a size such as 512MiB', (size) => bytesOf(size) !== undefined),
      ),
    }),
  }),
  dependsOn: section({
    paths: list(path),
    networks: list(where(text, among('addresses', 'connectivity', 'hostname', 'etcfiles'))),
    time: bool,
    containers: texts,
  }),
});
