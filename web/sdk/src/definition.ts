// The shape of a pattern. These types guide an editor; the daemon is what checks a pattern.

/** Milliseconds, or text with a unit such as `30s`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`;
export type TypeName = 'string' | 'number' | 'integer' | 'boolean' | 'array' | 'object' | 'null' | 'any';
export type JsonSchema = TypeName | boolean | { readonly [keyword: string]: unknown };

/** A list, or an expression that gives one. */
type Names = readonly string[] | string;

export interface AgentSelection<Schema = JsonSchema> {
  capabilities?: Names;
  only?: Names;
  exclude?: Names;
  prefer?: Names;
  min?: number;
  max?: number;
  taskTimeout?: Duration;
  schema?: Schema;
  channels?: readonly string[];
}

export interface Execution {
  strategy?: 'parallel' | 'race' | 'sequential' | 'adaptive';
  timeout?: Duration;
  waitForAll?: boolean;
  minConfidence?: number;
  minResults?: number;
  certainty?: number;
  steps?: readonly Step[];
}

interface Counted {
  minConfidence?: number;
  minVotes?: number;
}

interface Grouped extends Counted {
  match?: 'exact';
  judge?: { capabilities: Names };
}

export interface Voting extends Grouped {
  method?: 'majority' | 'unanimous' | 'plurality' | 'weighted' | 'learned';
  field?: string;
  weights?: Record<string, number>;
  tieBreaker?: 'highest-confidence';
}

export interface Consensus extends Grouped {
  threshold?: number;
  fields?: readonly string[];
  tolerance?: number | Record<string, number>;
  conflictResolution?: 'weighted' | 'highest-confidence' | 'first' | 'fail';
  combine?: 'fields';
}

export interface Merge extends Counted {
  method?: 'deep' | 'shallow' | 'concat' | 'union' | 'intersection';
  fields?: readonly string[];
  deduplicationKey?: string;
}

export interface Average extends Counted {
  method?: 'median' | 'mean';
  field?: string;
}

export interface First {
  minConfidence?: number;
}

export type Aggregation =
  | ({ strategy: 'voting' } & Voting)
  | ({ strategy: 'consensus' } & Consensus)
  | ({ strategy: 'merge' } & Merge)
  | ({ strategy: 'average' } & Average)
  | ({ strategy: 'first' } & First);

export type Fallback = { on?: readonly string[] } & (
  | { type: 'default'; value: unknown }
  | { type: 'pattern'; pattern: string }
  | { type: 'escalate'; to?: string; timeout?: Duration }
);

export interface Validation<Schema = JsonSchema> {
  minConfidence?: number;
  schema?: Schema;
  checks?: readonly { name: string; condition: string }[];
  onFailure?: 'fail' | 'retry' | 'fallback';
  maxRetries?: number;
  retryDelay?: Duration;
  fallback?: Fallback;
}

export type Prompt = string | readonly { role: 'system' | 'user' | 'assistant'; content: string }[];

export interface Stage<Schema = JsonSchema> {
  agents?: AgentSelection<Schema>;
  execution?: Execution;
  aggregation?: Aggregation;
  validation?: Validation<Schema>;
  prompt?: Prompt;
}

/** What every kind of step takes. */
export interface StepOptions {
  id?: string;
  output?: string;
  if?: string;
  onError?: 'fail' | 'continue';
}

export type StageStep<Schema = JsonSchema> = Stage<Schema> & { capability?: string; input?: unknown };

export interface Group {
  result?: unknown;
  confidence?: number | string;
  validation?: Validation;
  execution?: { timeout: Duration };
}

export interface Fork<Path = Step> {
  mode?: 'all' | 'race' | 'settle';
  paths: readonly Path[];
  /** A value with expressions over `$results`, such as `'$results[0]'`. */
  merge?: unknown;
}

export interface ForEach<List = readonly Step[]> {
  items: string | readonly unknown[];
  as?: string;
  concurrency?: number;
  steps: List;
}

export interface Loop<List = readonly Step[]> {
  steps: List;
  until?: string;
  maxIterations?: number;
  onExhausted?: 'fail' | 'continue';
}

export interface Switch<List = readonly Step[]> {
  value: unknown;
  cases: Record<string, List>;
  default?: List;
}

export type Step = StepOptions &
  (
    | StageStep
    | { pattern: string; input?: unknown }
    | (Group & { steps: readonly Step[] })
    | { fork: Fork }
    | { forEach: ForEach }
    | { loop: Loop }
    | { switch: Switch }
    | { set: Record<string, unknown> }
    | { sleep: Duration }
    | { fail: string }
    | { send: { channel: string; value: unknown; timeout?: Duration | 'never' } }
    | { recv: { channel: string; timeout?: Duration | 'never' } }
    | { tryRecv: { channel: string } }
  );

export interface ChannelDefinition {
  mode?: 'value' | 'queue' | 'topic';
  schema?: JsonSchema;
  capacity?: number;
  external?: boolean;
}

export interface Budget {
  maxCalls?: number;
  maxTokens?: number;
  maxCost?: number;
}

export interface Pattern extends Stage {
  name: string;
  version: string;
  description?: string;
  author?: string;
  tags?: readonly string[];
  metadata?: unknown;
  input?: Record<string, JsonSchema>;
  steps?: readonly Step[];
  result?: unknown;
  confidence?: number | string;
  channels?: Record<string, ChannelDefinition>;
  budget?: Budget;
  output?: unknown;
}
