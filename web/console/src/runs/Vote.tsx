// How a stage's answers split, as a bar chart.
import { useMutation } from '@tanstack/react-query';
import { parseJson } from 'convene';
import { Check } from 'lucide-react';
import { useClient } from '../session';
import { asText, brief, count, percent, plural } from '../ui/format';
import { ErrorNotice, Notice } from '../ui/parts';
import type { Span } from './record';

const MOST_BARS = 8;

/** The answers of the stage's latest attempt, as text. */
function answersOf({ children }: Span): string[] {
  const calls = children.filter(({ kind, judge }) => kind === 'call' && !judge);
  const attempt = calls.at(-1)?.attempt;
  return calls
    .filter((call) => call.attempt === attempt && call.status === 'completed')
    .map(({ result }) => asText(result));
}

/** The daemon's count where it made one. Before that, and for a consensus, identical answers are counted here. */
function sharesOf(stage: Span, answers: string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const answer of answers) counts.set(answer, (counts.get(answer) ?? 0) + 1);
  const shares = stage.vote?.distribution
    ? Object.entries(stage.vote.distribution)
    : [...counts].map(([answer, votes]): [string, number] => [answer, votes / answers.length]);
  return shares.sort((a, b) => b[1] - a[1]);
}

function captionOf({ vote, consensus }: Span, answers: number): string {
  if (vote?.distribution) return 'Share of the votes';
  const agreement =
    consensus?.agreement === undefined
      ? ''
      : `${consensus.reached ? 'Consensus' : 'No consensus'}, with ${percent(consensus.agreement)} agreement. `;
  return `${agreement}Share of ${plural(answers, 'answer')}, counting identical ones together`;
}

/** Tells the daemon which answer was right, from which it keeps each voter's accuracy. */
function useFeedback(runId: string, { name, result, children }: Span) {
  const client = useClient();
  return useMutation({
    mutationFn(answer: string) {
      const isText = typeof result === 'string' || children.some((call) => call.result === answer);
      return client.sendFeedback(runId, { step: name, result: isText ? answer : parseJson(answer) });
    },
  });
}

export function Vote({ runId, stage }: { runId: string; stage: Span }) {
  const feedback = useFeedback(runId, stage);
  const answers = answersOf(stage);
  const shares = sharesOf(stage, answers);
  const tally = stage.vote ?? stage.consensus;
  const isSplit = answers.length > 1 && (stage.status !== 'completed' || stage.fallback);
  if (!shares.length || !(tally || isSplit)) return null;
  const winner = tally && !stage.fallback && stage.status === 'completed' ? asText(stage.result) : undefined;
  return (
    <figure className="body vote" aria-label="Vote">
      <figcaption className="muted">{captionOf(stage, answers.length)}</figcaption>
      <ul>
        {shares.slice(0, MOST_BARS).map(([answer, share]) => (
          <li key={answer} className={answer === winner ? 'won' : ''}>
            <span className="answer" title={brief(answer, 1000)}>
              {answer === winner && <Check size={14} strokeWidth={2.75} role="img" aria-label="Winner" />}
              <span>{brief(answer)}</span>
            </span>
            <span className="track">
              <span style={{ width: `${100 * share}%` }} />
            </span>
            <span className="number">{percent(share)}</span>
            {stage.vote?.distribution && (
              <button
                className="link"
                aria-label={`Mark as right: ${brief(answer)}`}
                onClick={() => feedback.mutate(answer)}
              >
                Mark as right
              </button>
            )}
          </li>
        ))}
      </ul>
      {shares.length > MOST_BARS && <p className="muted">and {count(shares.length - MOST_BARS)} more</p>}
      <ErrorNotice error={feedback.error} />
      {feedback.isSuccess && (
        <Notice tone="completed">
          Recorded {brief(feedback.variables, 60)} as the right answer. It counts towards each voter's accuracy.
        </Notice>
      )}
    </figure>
  );
}
