// Builds a pattern's definition, call by call.
import { toJsonSchema, type Channel, type Schema, type StandardSchema } from './channel.js';
import type * as d from './definition.js';

/** Steps as data, or a function that adds them to the builder it gets. */
export type Steps = readonly d.Step[] | ((steps: StepsBuilder) => StepsBuilder);

type ChannelName = Channel<never, unknown> | string;
type Waiting = d.StepOptions & { timeout?: d.Duration | 'never' };
type ExecutionOptions<Key extends keyof d.Execution> = Pick<d.Execution, Key | 'timeout'>;

const mapValues = <From, To>(record: Record<string, From>, convert: (value: From, key: string) => To) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value, key)]));

const withJsonSchema = <T extends { schema?: Schema }>({ schema, ...rest }: T) =>
  schema === undefined ? rest : { ...rest, schema: toJsonSchema(schema) };

/** Gives `stepOptions` and what is left, which belongs under the step's kind. */
function split<T extends d.StepOptions>({ id, output, if: condition, onError, ...own }: T) {
  return [{ id, output, if: condition, onError }, own] as const;
}

/** A deep copy without undefined fields. It refuses functions, which JSON would drop without a word. */
function asData(value: unknown, path = ''): unknown {
  if (typeof value === 'function')
    throw new TypeError(
      `${path} is a function, but a pattern is data: give a list of steps, or an expression such as '$results[0]'`,
    );
  if (Array.isArray(value)) return value.map((item, index) => asData(item, `${path}/${index}`));
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  const defined = Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined));
  return mapValues(defined, (field, key) => asData(field, `${path}/${key}`));
}

/** A list of steps. */
export class StepsBuilder {
  protected readonly list: d.Step[] = [];
  protected readonly channels: Map<string, d.ChannelDefinition>;

  /** `channels` collects the declarations of the channels that the steps use. */
  constructor(channels = new Map<string, d.ChannelDefinition>()) {
    this.channels = channels;
  }

  protected resolve(steps: Steps): readonly d.Step[] {
    if (typeof steps !== 'function') return steps;
    const inner = new StepsBuilder(this.channels);
    steps(inner);
    return inner.list;
  }

  protected declare(channel: ChannelName): string {
    if (typeof channel === 'string') return channel;
    const known = this.channels.get(channel.name);
    if (known && JSON.stringify(known) !== JSON.stringify(channel.definition))
      throw new TypeError(`two different channels are named "${channel.name}"`);
    this.channels.set(channel.name, channel.definition);
    return channel.name;
  }

  /** Adds a step of any kind, as it would be written in YAML. */
  step(step: d.Step): this {
    this.list.push(step);
    return this;
  }

  stage({ agents, validation, ...rest }: d.StepOptions & d.StageStep<Schema>): this {
    return this.step({
      ...rest,
      agents: agents && withJsonSchema(agents),
      validation: validation && withJsonSchema(validation),
    });
  }

  /** Runs another pattern: `name` or `name@range`. */
  pattern(pattern: string, options: d.StepOptions & { input?: unknown } = {}): this {
    return this.step({ ...options, pattern });
  }

  group(steps: Steps, options: d.StepOptions & d.Group = {}): this {
    return this.step({ ...options, steps: this.resolve(steps) });
  }

  /** Each path is one step, or a function that builds a list of them. */
  fork(options: d.StepOptions & d.Fork<d.Step | Exclude<Steps, readonly d.Step[]>>): this {
    const [step, fork] = split(options);
    if (typeof fork.paths === 'function') asData(fork.paths, 'paths');
    const paths = fork.paths.map((path) => (typeof path === 'function' ? this.#path(path) : path));
    return this.step({ ...step, fork: { ...fork, paths } });
  }

  #path(build: Steps): d.Step {
    const steps = this.resolve(build);
    return steps.length === 1 && steps[0] ? steps[0] : { steps };
  }

  forEach(options: d.StepOptions & d.ForEach<Steps>): this {
    const [step, forEach] = split(options);
    return this.step({ ...step, forEach: { ...forEach, steps: this.resolve(forEach.steps) } });
  }

  loop(options: d.StepOptions & d.Loop<Steps>): this {
    const [step, loop] = split(options);
    return this.step({ ...step, loop: { ...loop, steps: this.resolve(loop.steps) } });
  }

  switch(options: d.StepOptions & d.Switch<Steps>): this {
    const [step, choice] = split(options);
    const cases = mapValues(choice.cases, (steps) => this.resolve(steps));
    return this.step({
      ...step,
      switch: { ...choice, cases, default: choice.default && this.resolve(choice.default) },
    });
  }

  set(values: Record<string, unknown>, options: d.StepOptions = {}): this {
    return this.step({ ...options, set: values });
  }

  sleep(duration: d.Duration, options: d.StepOptions = {}): this {
    return this.step({ ...options, sleep: duration });
  }

  fail(message: string, options: d.StepOptions = {}): this {
    return this.step({ ...options, fail: message });
  }

  /** `value` may hold expressions. */
  send(channel: ChannelName, value: unknown, { timeout, ...options }: Waiting = {}): this {
    return this.step({ ...options, send: { channel: this.declare(channel), value, timeout } });
  }

  recv(channel: ChannelName, { timeout, ...options }: Waiting = {}): this {
    return this.step({ ...options, recv: { channel: this.declare(channel), timeout } });
  }

  tryRecv(channel: ChannelName, options: d.StepOptions = {}): this {
    return this.step({ ...options, tryRecv: { channel: this.declare(channel) } });
  }
}

/** Moves a field's JSON Schema out of a Zod schema. One that accepts `undefined` is optional. */
function inputField(schema: Schema): d.JsonSchema {
  const json = toJsonSchema(schema);
  if (json === schema || typeof json !== 'object') return json;
  const checked = (schema as StandardSchema)['~standard'].validate(undefined);
  if (checked instanceof Promise || checked.issues || 'default' in json) return json;
  // An object's own `required` is its list of properties, so the field's flag needs a level of its own.
  const { $defs, $schema, ...rules } = json;
  return 'required' in json ? { $schema, $defs, allOf: [rules], required: false } : { ...json, required: false };
}

/** A whole pattern: one stage (`agents` and what follows it), or steps. */
export class PatternBuilder extends StepsBuilder {
  readonly #pattern: d.Pattern;

  constructor(name: string, version = '1.0.0') {
    super();
    this.#pattern = { name, version };
  }

  #with(fields: Partial<d.Pattern>): this {
    Object.assign(this.#pattern, fields);
    return this;
  }

  #execute(execution: d.Execution): this {
    return this.#with({ execution: { ...this.#pattern.execution, ...execution } });
  }

  version(version: string): this {
    return this.#with({ version });
  }

  description(description: string): this {
    return this.#with({ description });
  }

  about(fields: Pick<d.Pattern, 'author' | 'tags' | 'metadata'>): this {
    return this.#with(fields);
  }

  input(fields: Record<string, Schema>): this {
    return this.#with({ input: mapValues(fields, inputField) });
  }

  agents(selection: d.AgentSelection<Schema>): this {
    return this.#with({ agents: withJsonSchema(selection) });
  }

  prompt(prompt: d.Prompt): this {
    return this.#with({ prompt });
  }

  parallel(options: ExecutionOptions<'waitForAll' | 'minResults' | 'minConfidence'> = {}): this {
    return this.#execute({ strategy: 'parallel', ...options });
  }

  sequential({ steps, ...options }: ExecutionOptions<'minConfidence'> & { steps?: Steps } = {}): this {
    return this.#execute({ strategy: 'sequential', ...options, steps: steps && this.resolve(steps) });
  }

  race(options: ExecutionOptions<'minConfidence'> = {}): this {
    return this.#execute({ strategy: 'race', ...options });
  }

  adaptive(options: ExecutionOptions<'certainty' | 'minConfidence'> = {}): this {
    return this.#execute({ strategy: 'adaptive', ...options });
  }

  timeout(timeout: d.Duration): this {
    return this.#execute({ timeout });
  }

  voting(options: d.Voting = {}): this {
    return this.#with({ aggregation: { strategy: 'voting', ...options } });
  }

  consensus(options: d.Consensus = {}): this {
    return this.#with({ aggregation: { strategy: 'consensus', ...options } });
  }

  merge(options: d.Merge = {}): this {
    return this.#with({ aggregation: { strategy: 'merge', ...options } });
  }

  average(options: d.Average = {}): this {
    return this.#with({ aggregation: { strategy: 'average', ...options } });
  }

  first(options: d.First = {}): this {
    return this.#with({ aggregation: { strategy: 'first', ...options } });
  }

  validation(validation: d.Validation<Schema>): this {
    return this.#with({ validation: withJsonSchema(validation) });
  }

  /** Declares a channel that agents or API clients use. One given to `send`, `recv` or `tryRecv` declares itself. */
  channel(channel: Channel<never, unknown>): this {
    this.declare(channel);
    return this;
  }

  budget(budget: d.Budget): this {
    return this.#with({ budget });
  }

  /** The result of the steps, where it isn't the last one's. */
  result(result: unknown, confidence?: number | string): this {
    return this.#with({ result, confidence });
  }

  output(output: unknown): this {
    return this.#with({ output });
  }

  /** Gives plain data, which later calls on the builder don't change. */
  build(): d.Pattern {
    const { output, ...head } = this.#pattern;
    const channels = this.channels.size ? Object.fromEntries(this.channels) : undefined;
    return asData({ ...head, channels, steps: this.list.length ? this.list : undefined, output }) as d.Pattern;
  }
}
