// A type checker for the part of CEL that selectors use. What it cannot type is "unknown", which fits anywhere.
import { ownValue } from './value.js';

/** "bool", "string", "int", "uint", "double", "unknown", or a key of `objects`. */
type Type = string;
type Types = Readonly<Record<string, Type>>;

export interface Environment {
  readonly variable: (name: string) => Type | undefined;
  readonly objects: Readonly<Record<string, Types>>;
  /** Their results, by name. */
  readonly functions: Types;
  readonly result: Type;
}

const STRING = String.raw`[rb]{0,2}(?:"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')`;
const NUMBER = String.raw`0x[\da-f]+u?|\d*\.\d+(?:e[-+]?\d+)?|\d+(?:u|e[-+]?\d+)?`;
const TOKEN = new RegExp(String.raw`\/\/.*|(${STRING}|${NUMBER}|\w+|[=!<>]=|&&|\|\||\S)`, 'gi');
const LITERALS = Object.entries({
  bool: /^(true|false)$/,
  string: /^r?["']./is,
  uint: /^\d\w*u$/i,
  int: /^(\d+|0x\w+)$/i,
  double: /^\.?\d/,
  unknown: /^(null|optional|u?int|double|bool|string|bytes|list|map|type|null_type|google|talos)$|^[rRbB]+["']/,
});

/** From the loosest to the tightest. */
const OPERATORS = [['||'], ['&&'], ['==', '!=', '<', '<=', '>', '>=', 'in'], ['+', '-'], ['*', '/', '%']];
const FIRST_ARITHMETIC = 3;
const FUNCTIONS: Types = {
  ...{ int: 'int', uint: 'uint', double: 'double', string: 'string', bool: 'bool', size: 'int' },
  ...{ has: 'bool', matches: 'bool', bytes: 'unknown', type: 'unknown', dyn: 'unknown' },
  ...{ duration: 'unknown', timestamp: 'unknown' },
};
/** Their first argument names a variable for the others. */
const MACROS = /^(all|exists|exists_one|map|filter|optMap|optFlatMap)$/;
/** Talos has no extension for strings or lists: only CEL's own methods, and those of optional values. */
const METHODS =
  /^(contains|(starts|ends)With|matches|size|existsOne|get[A-Z]\w+|hasValue|value|or(Value)?|of(NonZeroValue)?|none|first|last|unwrap(Opt)?)$/;
const MAX_DEPTH = 100;
const SYNTAX = 'is not a CEL expression; check its quotes, brackets and operators, such as "=="';

class Slip extends Error {}

function agree(left: Type, right: Type): Type {
  if (left === 'unknown' || right === 'unknown') return 'unknown';
  if (left === right) return left;
  const hint = [left, right].includes('uint') ? 'write sizes with a "u", as in 100u * GB' : 'compare like with like';
  throw new Slip(`has ${right} where Talos expects ${left}; ${hint}`);
}

class Checker {
  readonly #tokens: string[];
  readonly #environment: Environment;
  readonly #bound = new Set<string>();
  #depth = 0;

  constructor(source: string, environment: Environment) {
    this.#tokens = [...source.matchAll(TOKEN)].flatMap(([, token]) => token ?? []).reverse();
    this.#environment = environment;
  }

  check(): void {
    const type = this.#expression();
    if (this.#tokens.length > 0) throw new Slip(SYNTAX);
    agree(this.#environment.result, type);
  }

  #take(...wanted: string[]): string | undefined {
    return wanted.includes(this.#tokens.at(-1) ?? '') ? this.#tokens.pop() : undefined;
  }

  #expect(token: string): void {
    if (!this.#take(token)) throw new Slip(SYNTAX);
  }

  #name(): string {
    const name = this.#tokens.pop() ?? '';
    if (!/^[a-z_]\w{0,63}$/i.test(name)) throw new Slip(SYNTAX);
    return name;
  }

  #expression(): Type {
    if (++this.#depth > MAX_DEPTH) throw new Slip('is nested too deeply; simplify it');
    let type = this.#operation(0);
    if (this.#take('?')) {
      agree('bool', type);
      const chosen = this.#operation(0);
      this.#expect(':');
      type = agree(chosen, this.#expression());
    }
    this.#depth--;
    return type;
  }

  #operation(level: number): Type {
    const operators = OPERATORS[level];
    if (!operators) return this.#operand();
    let left = this.#operation(level + 1);
    for (let operator; (operator = this.#take(...operators));) {
      const right = this.#operation(level + 1);
      if (operator === '&&' || operator === '||') agree('bool', left);
      const common = operator === 'in' ? 'unknown' : agree(left, right);
      left = level < FIRST_ARITHMETIC ? 'bool' : common;
    }
    return left;
  }

  #operand(): Type {
    let isNegated = false;
    for (let sign; (sign = this.#take('!', '-'));) isNegated ||= sign === '!';
    let type = this.#atom();
    for (let access; (access = this.#take('.', '['));) {
      this.#take('?');
      type = access === '.' ? this.#member(type) : this.#items(']');
    }
    return isNegated ? agree('bool', type) : type;
  }

  #atom(): Type {
    if (this.#take('[')) return this.#items(']');
    if (this.#take('{')) return this.#items('}');
    if (this.#take('(')) {
      const type = this.#expression();
      this.#expect(')');
      return type;
    }
    const isCall = this.#tokens.at(-2) === '(';
    const [literal] = LITERALS.find(([, pattern]) => pattern.test(this.#tokens.at(-1) ?? '')) ?? [];
    if (literal && !isCall && this.#tokens.pop()) return literal;
    const name = this.#name();
    const { variable, functions } = this.#environment;
    if (this.#take('(')) this.#items(')');
    const type = isCall
      ? ownValue({ ...FUNCTIONS, ...functions }, name)
      : this.#bound.has(name)
        ? 'unknown'
        : variable(name);
    if (!type) throw new Slip(`uses "${name}", which Talos does not define here; correct the name`);
    return type;
  }

  #member(owner: Type): Type {
    const name = this.#name();
    if (this.#take('(')) {
      if (MACROS.test(name)) this.#bound.add(this.#tokens.at(-1) ?? '');
      else if (!METHODS.test(name))
        throw new Slip(`calls "${name}", which Talos lacks; for text use contains, startsWith, endsWith or matches`);
      return this.#items(')');
    }
    const members = ownValue(this.#environment.objects, owner);
    const type = members ? ownValue(members, name) : 'unknown';
    if (!type) throw new Slip(`uses ${owner}.${name}; use one of ${Object.keys(members ?? {}).join(', ')}`);
    return type;
  }

  #items(closer: string): Type {
    while (!this.#take(closer)) {
      this.#take('?');
      this.#expression();
      if (this.#tokens.at(-1) !== closer && !(closer === '}' && this.#take(':'))) this.#expect(',');
    }
    return 'unknown';
  }
}

/** Continues a sentence about an expression that Talos would refuse. */
export function celProblem(source: string, environment: Environment): string | undefined {
  try {
    new Checker(source, environment).check();
    return undefined;
  } catch (error) {
    if (error instanceof Slip) return error.message;
    throw error;
  }
}
