// What the HTTP API sends and takes.
import type { Duration, Pattern } from './definition.js';

/** One fault in an input, a message or a pattern. `path` is a JSON Pointer. */
export interface Problem {
  path: string;
  message: string;
  line?: number;
  column?: number;
}

export interface Failure {
  code: string;
  message: string;
  step?: string | null;
  details?: unknown;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cost: number;
}

export type RunStatus = 'running' | 'waiting' | 'completed' | 'failed' | 'cancelled';

export interface Run<Output = unknown> {
  id: string;
  pattern: string;
  version: string;
  definitionHash: string;
  status: RunStatus;
  output: Output | null;
  confidence: number | null;
  fallback: Failure | null;
  error: Failure | null;
  warnings: Failure[];
  usage: Usage & { calls: number };
  metadata: Record<string, unknown>;
  createdAt: string;
  finishedAt: string | null;
  durationMs: number | null;
  retryOf?: string | null;
  escalations?: Escalation[];
  /** With `include: ['input']`. */
  input?: unknown;
  /** With `include: ['calls']`: the first 1,000. */
  calls?: Call[];
}

export interface Call {
  taskId: string;
  step: string;
  agent: string;
  attempt: number;
  status: 'running' | 'completed' | 'failed' | 'cancelled';
  result: unknown;
  confidence: number | null;
  /** Present where 32 MiB of answers came before this one, which only the events then have. */
  omitted?: true;
  /** Present where the agent stated no confidence. */
  confidenceAssumed?: true;
  reasoning: string | null;
  error: string | null;
  usage: Usage | null;
  startedAt: string;
  durationMs: number | null;
}

export interface SeatAnswer {
  agent: string;
  result: unknown;
  confidence: number;
  reasoning?: string | null;
}

export interface Escalation {
  id: string;
  runId: string;
  pattern: string;
  to: string | null;
  step: string;
  reason: string;
  input: unknown;
  results: SeatAnswer[];
  proposed: unknown;
  disputed: string[];
}

export type EventType =
  | `run.${'started' | 'completed' | 'failed' | 'cancelled'}`
  | `step.${'started' | 'finished'}`
  | `call.${'started' | 'accepted' | 'completed' | 'failed' | 'cancelled'}`
  | 'stage.retried'
  | `channel.${'sent' | 'received'}`
  | `escalation.${'opened' | 'resolved'}`;

export interface RunEvent {
  seq: number;
  at: string;
  type: EventType;
  step: string | null;
  /** Tells apart the instances of one step. */
  frame?: number;
  /** Where a step starts: the `frame` of the step around it. */
  parent?: number | null;
  taskId?: string;
  agent?: string;
  channel?: string;
  party?: string;
  [field: string]: unknown;
}

export interface PatternSummary {
  name: string;
  version: string;
  versions: string[];
  description: string | null;
  source: 'file' | 'api';
}

export interface StoredPattern {
  name: string;
  version: string;
  source: 'file' | 'api';
  definition: Pattern;
  /** As it was written, comments included. */
  text: string;
}

export interface AgentSettings {
  url: string;
  capabilities: readonly string[];
  protocol?: 'http' | 'json' | 'openai' | 'anthropic' | 'a2a' | 'mcp';
  apiKey?: string;
  headers?: Record<string, string>;
  replicas?: number;
  maxConcurrency?: number;
  requestsPerMinute?: number;
  retries?: number;
  defaultConfidence?: number;
  weight?: number;
  cost?: { perCall?: number; perMillionInputTokens?: number; perMillionOutputTokens?: number };
  ttl?: Duration;
  model?: string;
  system?: string;
  params?: Record<string, unknown>;
  structuredOutput?: boolean;
  tool?: string;
}

export interface Agent extends Omit<AgentSettings, 'apiKey' | 'headers'> {
  id: string;
  healthy: boolean;
  inFlight: number;
  stats: { calls: number; failures: number; meanLatencyMs: number | null };
  accuracy: { pattern: string; step: string; right: number; judged: number }[];
}
