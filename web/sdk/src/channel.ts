// Typed channels, and the schemas that they and the builder take.
import type { ChannelDefinition, JsonSchema } from './definition.js';
import { ConveneError } from './errors.js';
import type { FromJsonSchema } from './infer.js';

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Checked<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A Standard Schema that can also give its JSON Schema, as those of Zod 4.2 and later do. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly '~standard': {
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
    readonly jsonSchema: { readonly input: (options: { target: 'draft-2020-12' }) => Record<string, unknown> };
  };
}

export type Schema = JsonSchema | StandardSchema;

/** A channel whose senders give a `Sent` and whose receivers get a `Received`. */
export interface Channel<Sent = unknown, Received = Sent> {
  readonly name: string;
  /** What stands under the channel's name in a pattern. */
  readonly definition: ChannelDefinition;
  /** Checks a message against a Zod schema, whose refinements the daemon can't see, and applies its transforms. */
  parse(message: Sent): Promise<Received>;
}

type ChannelFor<S> =
  S extends StandardSchema<infer Input, infer Output> ? Channel<Input, Output> : Channel<FromJsonSchema<S>>;

const isStandard = (schema: Schema): schema is StandardSchema => '~standard' in Object(schema);

export function toJsonSchema(schema: Schema): JsonSchema {
  if (!isStandard(schema)) return schema;
  const { jsonSchema } = schema['~standard'];
  if (!jsonSchema)
    throw new TypeError('this schema has no JSON Schema form: use zod 4.2 or later (not zod/mini), or JSON Schema');
  return { ...jsonSchema.input({ target: 'draft-2020-12' }) };
}

function problemOf({ path = [], message }: Issue) {
  const keys = path.map((part) => String(typeof part === 'object' ? part.key : part));
  return { path: keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join(''), message };
}

/** Declares a channel. Its message types follow `schema`. */
export function channel<const S extends Schema = 'any'>(
  options: Omit<ChannelDefinition, 'schema'> & { name: string; schema?: S },
): ChannelFor<S> {
  const { name, schema, ...settings } = options;
  const declared: Channel = {
    name,
    definition: schema === undefined ? settings : { ...settings, schema: toJsonSchema(schema) },
    async parse(message) {
      if (schema === undefined || !isStandard(schema)) return message;
      const checked = await schema['~standard'].validate(message);
      if (!checked.issues) return checked.value;
      const errors = checked.issues.map(problemOf);
      throw new ConveneError('INVALID_MESSAGE', `the message doesn't fit the channel "${name}"`, { errors });
    },
  };
  return declared as ChannelFor<S>;
}
