// How a step or a call is named and marked, on the timeline and in its details.
import { Bot, UserRound, Users, type LucideIcon } from 'lucide-react';
import { isStep, STEPS } from '../builder/kinds';
import type { Span } from './record';

const OTHERS: Record<string, { icon: LucideIcon; family: string; label: string }> = {
  call: { icon: Bot, family: 'plain', label: 'Call' },
  stage: { ...STEPS.stage, icon: Users },
  escalation: { icon: UserRound, family: 'decide', label: 'Escalation' },
};

const lookOf = ({ kind }: Span) => OTHERS[kind] ?? STEPS[isStep(kind) ? kind : 'steps'];

export function Glyph({ span }: { span: Span }) {
  const { icon: Icon, family } = lookOf(span);
  return (
    <span className={`glyph ${family}`}>
      <Icon size={13} />
    </span>
  );
}

/** The daemon names a step without an id by its place in the pattern, which says less than its kind. */
export const titleOf = (span: Span) => (span.name.startsWith('/') ? lookOf(span).label : span.name);

export function noteOf({ channel, index, iteration, attempt = 1, judge, reused, fallback }: Span): string {
  return [
    channel,
    index !== undefined && `item ${index + 1}`,
    iteration && `pass ${iteration}`,
    attempt > 1 && `attempt ${attempt}`,
    judge && 'judge',
    reused && 'reused',
    fallback && 'fell back',
  ]
    .filter(Boolean)
    .join(' · ');
}
