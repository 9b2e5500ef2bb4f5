// Also loaded here, because a test file's process.env is a copy that its child processes do not inherit.
import './test/support/loopback-only.cjs';

export default {
  roots: ['<rootDir>/packages', '<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  modulePathIgnorePatterns: ['/dist/'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  moduleNameMapper: {
    '^@?taloskit/([^/]+)$': '<rootDir>/packages/$1/src/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1.ts'],
  },
  setupFiles: ['<rootDir>/test/support/loopback-only.cjs'],
  testTimeout: 120_000,
  workerIdleMemoryLimit: '2GB',
};
