// The TypeScript type that a literal JSON Schema describes.

interface Named {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
  array: unknown[];
  object: Record<string, unknown>;
  any: unknown;
}

type Flat<T> = { [K in keyof T]: T[K] };

type RequiredKeys<S, P> =
  | (S extends { required: readonly (infer Key)[] } ? Key : never)
  | { [K in keyof P]: P[K] extends { required: true } ? K : never }[keyof P];

type Fields<P, Required> = Flat<
  { -readonly [K in keyof P as K extends Required ? K : never]: FromJsonSchema<P[K]> } & {
    -readonly [K in keyof P as K extends Required ? never : K]?: FromJsonSchema<P[K]>;
  }
>;

type OfType<Name, S> = Name extends 'object'
  ? S extends { properties: infer P }
    ? Fields<P, RequiredKeys<S, P>>
    : Named['object']
  : Name extends 'array'
    ? S extends { items: infer Item }
      ? FromJsonSchema<Item>[]
      : Named['array']
    : Name extends keyof Named
      ? Named[Name]
      : unknown;

/** Follows type names, `type`, `properties`, `required`, `items`, `enum`, `const`, `anyOf` and `oneOf`. */
export type FromJsonSchema<S> = S extends keyof Named
  ? Named[S]
  : S extends { const: infer Value } | { enum: readonly (infer Value)[] }
    ? Value
    : S extends { anyOf: readonly (infer Choice)[] } | { oneOf: readonly (infer Choice)[] }
      ? FromJsonSchema<Choice>
      : S extends { type: infer Type }
        ? OfType<Type extends readonly (infer Name)[] ? Name : Type, S>
        : unknown;
