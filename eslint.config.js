import { readFileSync, readdirSync } from 'node:fs';
import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const root = import.meta.dirname;
const tests = ['**/*.test.ts', '**/testing/**', 'test/**'];

/** A package's source may import only Node, its own files and what its manifest declares. */
function boundary(name) {
  const manifest = JSON.parse(readFileSync(`${root}/packages/${name}/package.json`, 'utf8'));
  const declared = Object.keys({ ...manifest.dependencies, ...manifest.devDependencies });
  const undeclared = `^(?!\\.|node:|(${declared.join('|')})($|/))`;
  const message = `Declare it in packages/${name}/package.json, and import it by name.`;
  return {
    files: [`packages/${name}/src/**/*.ts`],
    ignores: tests,
    rules: {
      'no-restricted-imports': ['error', { patterns: [undeclared, '/src/'].map((regex) => ({ regex, message })) }],
      'no-restricted-syntax': [
        'error',
        { selector: `ImportExpression > Literal[value=/${undeclared.replaceAll('/', '\\u002F')}/]`, message },
      ],
    },
  };
}

export default defineConfig(
  { ignores: ['**/dist/', '**/generated/', '.nx/'] },
  { extends: [js.configs.recommended], languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    ignores: tests,
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { project: './tsconfig.json', tsconfigRootDir: root } },
    rules: {
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
    },
  },
  { files: tests.map((pattern) => [pattern, '**/*.ts']), extends: [tseslint.configs.recommended] },
  readdirSync(`${root}/packages`).map(boundary),
);
