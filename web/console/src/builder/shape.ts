// What the pattern language's JSON Schema allows at one place, for forms and completion.
import { fieldsOf, fromPointer, isEqual, isFields, valueAt, type Path } from '../yaml/path';

interface Keywords {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  const?: unknown;
  description?: string;
  default?: unknown;
  properties?: Record<string, Rule>;
  additionalProperties?: Rule;
  required?: string[];
  dependentSchemas?: Record<string, Rule>;
  items?: Rule;
  allOf?: Rule[];
  anyOf?: Rule[];
  oneOf?: Rule[];
  not?: Rule;
  if?: Rule;
  then?: Rule;
  else?: Rule;
}

export type Rule = Keywords | boolean;

const typeOf = (value: unknown) => (Array.isArray(value) ? 'array' : value === null ? 'null' : typeof value);

const typesOf = ({ type = [] }: Keywords) => [type].flat().map((name) => (name === 'integer' ? 'number' : name));

export class Shape {
  readonly value: unknown;
  readonly #root: Rule;
  readonly #given: Rule[];
  /** The rules that bear on the value as it is, and those that could bear on any value. */
  readonly #active: Keywords[];
  readonly #possible: Keywords[];

  constructor(root: Rule, value: unknown, given: Rule[] = [root]) {
    this.value = value;
    this.#root = root;
    this.#given = given;
    this.#active = given.flatMap((rule) => this.#expand(rule, true));
    this.#possible = given.flatMap((rule) => this.#expand(rule, false));
  }

  #resolve(reference: string): Rule {
    return valueAt(this.#root, fromPointer(reference.slice(1))) ?? true;
  }

  /** Enough of validation to tell the branches of a choice apart. */
  #fits(rule: Rule, value: unknown): boolean {
    if (typeof rule === 'boolean') return rule;
    const fits = (other: Rule) => this.#fits(other, value);
    const fields = fieldsOf(value);
    const tells = (one: Rule) => typeof one === 'object' && ('const' in one || 'enum' in one);
    return (
      (!rule.$ref || fits(this.#resolve(rule.$ref))) &&
      (!rule.type || typesOf(rule).includes(typeOf(value))) &&
      (!('const' in rule) || isEqual(rule.const, value)) &&
      (rule.enum?.includes(value) ?? true) &&
      (rule.required?.every((key) => key in fields) ?? true) &&
      (rule.allOf?.every(fits) ?? true) &&
      ((rule.anyOf ?? rule.oneOf)?.some(fits) ?? true) &&
      (rule.not === undefined || !fits(rule.not)) &&
      Object.entries(rule.properties ?? {}).every(
        ([key, one]) => !(key in fields) || !tells(one) || this.#fits(one, fields[key]),
      )
    );
  }

  #expand(rule: Rule | undefined, narrow: boolean): Keywords[] {
    if (typeof rule !== 'object') return [];
    const fits = (one: Rule) => this.#fits(one, this.value);
    const branches = [...(rule.anyOf ?? []), ...(rule.oneOf ?? [])];
    const parts = [
      rule.$ref ? this.#resolve(rule.$ref) : undefined,
      ...(rule.allOf ?? []),
      ...(narrow && branches.some(fits) ? branches.filter(fits) : branches),
      ...(rule.if === undefined ? [] : narrow ? [fits(rule.if) ? rule.then : rule.else] : [rule.then, rule.else]),
      ...Object.entries(rule.dependentSchemas ?? {}).map(([key, one]) =>
        !narrow || key in fieldsOf(this.value) ? one : undefined,
      ),
    ];
    return [rule, ...parts.flatMap((part) => this.#expand(part, narrow))];
  }

  get description(): string | undefined {
    return this.#possible.find((rule) => rule.description)?.description;
  }

  get fallback(): unknown {
    return this.#possible.find((rule) => 'default' in rule)?.default;
  }

  /** The JSON types that are allowed; none means any. */
  get types(): string[] {
    return [...new Set(this.#possible.flatMap((rule) => [...typesOf(rule), ...(rule.properties ? ['object'] : [])]))];
  }

  get choices(): unknown[] {
    const listed = this.#possible.flatMap((rule) => rule.enum ?? ('const' in rule ? [rule.const] : []));
    return isEqual(this.types, ['boolean']) && !listed.length ? [true, false] : [...new Set(listed)];
  }

  /** Whether text other than the `choices` is allowed. */
  get takesText(): boolean {
    return this.#possible.some((rule) => typesOf(rule).includes('string') && !rule.enum && !('const' in rule));
  }

  /** Whether plain words here mean a list of them, rather than one text. */
  get takesWords(): boolean {
    const { types } = this;
    return (
      types.includes('array') &&
      !types.includes('object') &&
      (!types.includes('string') || isEqual(this.child(0).types, ['string']))
    );
  }

  /** The keys that the schema names for this mapping. */
  get keys(): string[] {
    const entries = this.#active.flatMap((rule) => Object.entries(rule.properties ?? {}));
    const barred = entries.filter(([, rule]) => rule === false).map(([key]) => key);
    return [...new Set(entries.map(([key]) => key))].filter((key) => !barred.includes(key));
  }

  at(path: Path): Shape {
    return path.reduce<Shape>((shape, key) => shape.child(key), this);
  }

  child(key: string | number): Shape {
    const value = valueAt(this.value, [key]);
    if (typeof key === 'number')
      return new Shape(
        this.#root,
        value,
        this.#active.flatMap((rule) => rule.items ?? []),
      );
    const named = (rules: Keywords[]) => rules.flatMap((rule) => valueAt(rule.properties, [key]) ?? []) as Rule[];
    // A key that picks the branch must offer the other branches too.
    const picks = named(this.#possible).some((rule) => isFields(rule) && 'const' in rule);
    const own = named(picks ? this.#possible : this.#active);
    // A later, conditional list of choices narrows an earlier one.
    const narrowest = own.findLast((rule) => isFields(rule) && 'enum' in rule);
    const rules = own.map((rule) =>
      isFields(rule) && !picks && rule !== narrowest ? { ...rule, enum: undefined } : rule,
    );
    return new Shape(
      this.#root,
      value,
      rules.length ? rules : this.#active.flatMap((rule) => rule.additionalProperties ?? []),
    );
  }

  /** The same place, with another value. */
  holding(value: unknown): Shape {
    return new Shape(this.#root, value, this.#given);
  }
}
