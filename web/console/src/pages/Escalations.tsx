// The inbox of runs that wait for a person.
import { useMutation, useQueryClient } from '@tanstack/react-query';
import { stringifyJson, type Escalation } from 'convene';
import { Inbox } from 'lucide-react';
import { useId, useState } from 'react';
import { inboxCount, useEscalations, useEscalationsOf } from '../queries';
import { link, useRoute, useTitle } from '../route';
import { useClient } from '../session';
import { readEntry } from '../ui/entry';
import { brief } from '../ui/format';
import { Card, Empty, ErrorNotice, Fields, Meter, Notice, Paged, Pending } from '../ui/parts';
import { fieldsOf, valueAt } from '../yaml/path';

interface Entry {
  typed: string;
  form: 'text' | 'json';
}

const entryOf = (value: unknown): Entry =>
  typeof value === 'string' ? { typed: value, form: 'text' } : { typed: stringifyJson(value, 2), form: 'json' };

function EntryField({
  label,
  entry,
  choices,
  onChange,
}: {
  label: string;
  entry: Entry;
  choices: unknown[];
  onChange: (entry: Entry) => void;
}) {
  const id = useId();
  const distinct = [...new Map(choices.map((choice) => [stringifyJson(choice), choice])).values()].slice(0, 12);
  return (
    <div className="entry">
      <div>
        <label htmlFor={id}>{label}</label>
        <select
          aria-label={`Read ${label} as`}
          value={entry.form}
          onChange={({ target }) => onChange({ ...entry, form: target.value as Entry['form'] })}
        >
          <option value="text">Text</option>
          <option value="json">JSON</option>
        </select>
      </div>
      <textarea
        id={id}
        required
        className={entry.form}
        value={entry.typed}
        onChange={({ target }) => onChange({ ...entry, typed: target.value })}
      />
      <div className="choices">
        {distinct.map((choice, index) => (
          <button type="button" key={index} onClick={() => onChange(entryOf(choice))}>
            Use {brief(choice, 48)}
          </button>
        ))}
      </div>
    </div>
  );
}

function Resolution({ escalation, onResolved }: { escalation: Escalation; onResolved: () => void }) {
  const client = useClient();
  const { disputed, proposed, results } = escalation;
  // With disputed fields there is one entry for each; otherwise one for the whole result.
  const parts = disputed.length
    ? disputed.map((field) => ({ label: field, path: [field] }))
    : [{ label: 'Result', path: [] }];
  const choicesFor = (path: string[]) =>
    [proposed, ...results.map(({ result }) => result)]
      .map((one) => valueAt(one, path) ?? undefined)
      .filter((one) => one !== undefined);
  const [entries, setEntries] = useState(() =>
    parts.map(({ path }) => ({ ...entryOf(choicesFor(path)[0] ?? ''), typed: '' })),
  );
  const [confidence, setConfidence] = useState('1');
  const { mutate, error, isPending } = useMutation({
    async mutationFn() {
      const values = entries.map(({ typed, form }, index) => readEntry(parts[index]?.label ?? '', typed, form));
      const result = disputed.length
        ? Object.fromEntries(disputed.map((field, index) => [field, values[index]]))
        : values[0];
      await client.resolveEscalation(escalation, { result, confidence: Number(confidence) });
    },
    onSuccess: onResolved,
  });
  return (
    <form
      className="body resolution"
      onSubmit={(event) => {
        event.preventDefault();
        mutate();
      }}
    >
      {entries.map((entry, index) => {
        const { label, path } = parts[index] ?? { label: '', path: [] };
        return (
          <EntryField
            key={label}
            label={label}
            entry={entry}
            choices={choicesFor(path)}
            onChange={(next) => setEntries(entries.with(index, next))}
          />
        );
      })}
      <ErrorNotice error={error} />
      <footer>
        <label>
          Confidence
          <input
            type="number"
            required
            min={0}
            max={1}
            step="any"
            value={confidence}
            onChange={({ target }) => setConfidence(target.value)}
          />
        </label>
        <button className="primary" disabled={isPending}>
          Resolve
        </button>
      </footer>
    </form>
  );
}

function Case({ escalation, onResolved }: { escalation: Escalation; onResolved: () => void }) {
  const { runId, reason, input, results, proposed, disputed } = escalation;
  return (
    <div className="stack">
      <Notice tone="waiting" title="Why it is here:">
        {reason}
      </Notice>
      <Card title="Input" aside={<a href={link(['runs', runId])}>Open the run</a>}>
        <div className="body">
          <Fields value={input} />
        </div>
      </Card>
      <Card title="Answers">
        {!results.length && <p className="body muted">No agent answered.</p>}
        <ul className="split">
          {results.map(({ agent, result, confidence, reasoning }, index) => (
            <li key={index}>
              <header>
                <strong>{agent}</strong>
                <Meter value={confidence} />
              </header>
              <Fields value={result} />
              {reasoning && <p className="muted">{reasoning}</p>}
            </li>
          ))}
        </ul>
      </Card>
      {proposed !== null && (!disputed.length || Object.keys(fieldsOf(proposed)).length > 0) && (
        <Card title={disputed.length ? 'Agreed so far' : 'Proposed, but not accepted'}>
          <div className="body">
            <Fields value={proposed} />
          </div>
        </Card>
      )}
      <Card title="Your decision">
        <Resolution escalation={escalation} onResolved={onResolved} />
      </Card>
    </div>
  );
}

const keyOf = ({ runId, id }: Escalation) => `${runId}/${id}`;

const headline = (input: unknown) =>
  brief(Object.values(fieldsOf(input)).find((field) => typeof field === 'string') ?? input, 120);

export function Escalations() {
  useTitle('Escalations');
  const cache = useQueryClient();
  const { data: all, error } = useEscalations();
  const [, runId, id] = useRoute().segments;
  const [resolved, setResolved] = useState<Escalation>();
  const isLinked = (one: Escalation) => keyOf(one) === `${runId}/${id}`;
  const unlisted = all !== undefined && !all.some(isLinked);
  const { data: ofRun = [], isLoading } = useEscalationsOf(unlisted ? runId : undefined);
  const open = isLoading
    ? undefined
    : all?.concat(ofRun.filter(isLinked)).filter((one) => !resolved || keyOf(one) !== keyOf(resolved));
  const chosen = open?.find(isLinked) ?? open?.[0];
  const onResolved = () => {
    setResolved(chosen);
    void cache.invalidateQueries({ queryKey: ['escalations'] });
  };
  return (
    <div className="page">
      <header>
        <h1>Escalations</h1>
        {!!open?.length && <span className="muted">{inboxCount(open)} open, oldest first</span>}
      </header>
      {resolved && (
        <Notice tone="completed">
          Resolved. <a href={link(['runs', resolved.runId])}>See how the run goes on</a>
        </Notice>
      )}
      {!open ? (
        <Pending error={error} />
      ) : !chosen ? (
        <Empty icon={Inbox} title="Nothing is waiting for you">
          <p>
            When agents can't agree and the pattern's fallback is <code>escalate</code>, the run waits here.
          </p>
        </Empty>
      ) : (
        <div className="inbox">
          <nav className="card" aria-label="Open escalations">
            <Paged items={open} size={50}>
              {(shown) =>
                shown.map((one) => (
                  <a key={keyOf(one)} href={link(['escalations', one.runId, one.id])} aria-current={one === chosen}>
                    <strong>{headline(one.input)}</strong>
                    <span className="muted">
                      {one.pattern}
                      {one.step !== 'main' && ` · ${one.step}`}
                      {one.to && ` · for ${one.to}`}
                    </span>
                  </a>
                ))
              }
            </Paged>
          </nav>
          <Case key={keyOf(chosen)} escalation={chosen} onResolved={onResolved} />
        </div>
      )}
    </div>
  );
}
