/**
 * Makes `instanceof` hold across copies of this package. The CLI is bundled, so a script that it loads brings a second.
 */
export function brand(type: abstract new (...args: never[]) => object, name: string): void {
  const mark = Symbol.for(`taloskit.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: object, value: unknown) {
      return this === type ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}
