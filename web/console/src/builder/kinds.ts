// What the palette offers: how each kind of node looks and what a new one holds.
import {
  ArrowRightFromLine,
  ArrowRightToLine,
  Bot,
  Boxes,
  CircleX,
  FileText,
  GitFork,
  Inbox,
  Layers,
  ListTree,
  MailQuestion,
  Radio,
  Repeat,
  Send,
  ShieldCheck,
  Split,
  Timer,
  Users,
  Variable,
  Vote,
  Workflow,
  Zap,
  type LucideIcon,
} from 'lucide-react';
import { fieldsOf, isFields, itemsOf, type Fields } from '../yaml/path';
import { printInline } from '../yaml/print';

export interface KindInfo {
  label: string;
  icon: LucideIcon;
  /** Picks the colour. */
  family: 'edge' | 'agents' | 'decide' | 'flow' | 'talk' | 'plain';
  hint: string;
  template: unknown;
  /** The second line of its card. */
  summary: (value: Fields) => string;
}

const show = (value: unknown) =>
  value === undefined || typeof value === 'string' ? (value ?? '') : printInline(value);
const names = (value: unknown) => (Array.isArray(value) ? value.map(show).join(', ') : show(value));
const joined = (...parts: unknown[]) => parts.map(show).filter(Boolean).join(' · ');
const keys = (value: Fields) => Object.keys(value).join(', ');
const when = (value: unknown, prefix: string) => (value === undefined ? '' : `${prefix}${show(value)}`);

function seats({ min, max }: Fields): string {
  if (min === undefined) return when(max, 'up to ');
  return max === undefined || max === min ? `× ${show(min)}` : `× ${show(min)}–${show(max)}`;
}

const agents = (value: Fields) => `${names(value.capabilities ?? value.only)} ${seats(value)}`.trim();
const aggregation = (value: Fields) => joined(value.strategy, value.method, when(value.threshold, '≥ '));

const validation = (value: Fields) =>
  joined(
    when(value.minConfidence, '≥ '),
    value.schema === undefined ? '' : 'schema',
    itemsOf(value.checks).length ? 'checks' : '',
    value.onFailure === 'retry' ? 'retry' : '',
    fieldsOf(value.fallback).type,
  );

const stage = (step: Fields) =>
  joined(
    step.capability,
    agents(fieldsOf(step.agents)),
    fieldsOf(step.execution).strategy,
    fieldsOf(step.aggregation).strategy,
  );

type Row = [
  label: string,
  icon: LucideIcon,
  family: KindInfo['family'],
  hint: string,
  template: unknown,
  summary: KindInfo['summary'],
];

const kind = (...[label, icon, family, hint, template, summary]: Row): KindInfo => ({
  label,
  icon,
  family,
  hint,
  template,
  summary,
});

const inner = (key: string, summary: KindInfo['summary']) => (step: Fields) => summary(fieldsOf(step[key]));

/** Top-level keys that have a node, in the order of the flow. */
export const SECTIONS = {
  input: kind('Input', ArrowRightToLine, 'edge', 'The fields that a run takes', {}, keys),
  agents: kind('Agents', Users, 'agents', 'Who is asked', { capabilities: [] }, agents),
  execution: kind('Execution', Zap, 'agents', 'How they are asked', { strategy: 'parallel' }, (value) =>
    joined(value.strategy, value.timeout),
  ),
  aggregation: kind('Aggregation', Vote, 'decide', 'How answers become one', { strategy: 'voting' }, aggregation),
  validation: kind('Validation', ShieldCheck, 'decide', 'What is good enough', { minConfidence: 0.7 }, validation),
  output: kind(
    'Output',
    ArrowRightFromLine,
    'edge',
    'What a run returns',
    { result: '$result', confidence: '$confidence' },
    keys,
  ),
};

export const STEPS = {
  stage: kind('Stage', Bot, 'agents', 'Ask agents', { capability: '' }, stage),
  pattern: kind('Sub-pattern', Boxes, 'agents', 'Run another pattern', { pattern: '' }, (step) => show(step.pattern)),
  steps: kind('Group', Layers, 'flow', 'Steps with one result', { steps: [] }, (step) => when(step.result, 'gives ')),
  fork: kind(
    'Fork',
    GitFork,
    'flow',
    'Paths side by side',
    { fork: { mode: 'all', paths: [] } },
    inner('fork', (fork) => joined(fork.mode ?? 'all', when(fork.merge, 'gives '))),
  ),
  forEach: kind(
    'For each',
    ListTree,
    'flow',
    'Steps for each item',
    { forEach: { items: '$previous', steps: [] } },
    inner('forEach', (each) => show(each.items)),
  ),
  loop: kind(
    'Loop',
    Repeat,
    'flow',
    'Repeat steps',
    { loop: { maxIterations: 3, steps: [] } },
    inner('loop', (loop) => joined(when(loop.until, 'until '), when(loop.maxIterations, '× '))),
  ),
  switch: kind(
    'Switch',
    Split,
    'flow',
    'Choose by a value',
    { switch: { value: '$previous', cases: { yes: [], no: [] } } },
    inner('switch', (choice) => show(choice.value)),
  ),
  set: kind('Set', Variable, 'plain', 'Name values', { set: { value: '$previous' } }, inner('set', keys)),
  sleep: kind('Sleep', Timer, 'plain', 'Wait a while', { sleep: '5s' }, (step) => show(step.sleep)),
  fail: kind('Fail', CircleX, 'plain', 'Stop with an error', { fail: 'Stopped' }, (step) => show(step.fail)),
  send: kind(
    'Send',
    Send,
    'talk',
    'Put a message on a channel',
    { send: { channel: '', value: '$previous' } },
    inner('send', (send) => when(send.channel || undefined, 'to ')),
  ),
  recv: kind(
    'Receive',
    Inbox,
    'talk',
    'Wait for a message',
    { recv: { channel: '' } },
    inner('recv', (recv) => joined(when(recv.channel || undefined, 'from '), recv.timeout)),
  ),
  tryRecv: kind(
    'Try receive',
    MailQuestion,
    'talk',
    'Take a message if there is one',
    { tryRecv: { channel: '' } },
    inner('tryRecv', (recv) => when(recv.channel || undefined, 'from ')),
  ),
};

export const KINDS = {
  ...SECTIONS,
  ...STEPS,
  channel: kind('Channel', Radio, 'talk', 'Lets paths and agents talk', { mode: 'queue' }, (channel) =>
    joined(channel.mode ?? 'queue', channel.external ? 'external' : ''),
  ),
  root: kind('Pattern', FileText, 'edge', 'What holds for the whole pattern', undefined, (pattern) =>
    when(pattern.version, 'version '),
  ),
  case: kind('Case', Workflow, 'flow', 'One way that a switch can take', undefined, () => ''),
};

export type Kind = keyof typeof KINDS;
export type StepKind = keyof typeof STEPS;

export const isSection = (name: string): name is keyof typeof SECTIONS => Object.hasOwn(SECTIONS, name);
export const isStep = (name: string): name is StepKind => Object.hasOwn(STEPS, name);

/** A stage has no key of its own, so it is what is left. */
export const stepKind = (step: unknown): StepKind => (isFields(step) && Object.keys(step).find(isStep)) || 'stage';

export const summarize = (name: Kind, value: unknown) =>
  isFields(value) || name === 'case' ? KINDS[name].summary(fieldsOf(value)) : show(value ?? undefined);
